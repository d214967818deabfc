"""How an answer reads. These are guesses, in English alone, so they only make Corral ask for a call."""

import re
from collections.abc import Collection, Iterable, Iterator

QUOTED = re.compile(r'```.*?(?:```|\Z)|^>[^\n]*|"[^"\n]{0,300}"', re.S | re.M)
"""A block of code, a line after ">", or words in quotation marks."""
INLINE_CODE = re.compile(r"(?<!`)`[^`\n]+`(?!`)")
CODE_BLOCK = re.compile(r"^[ \t]*(?:```.*?(?:```|\Z)|<file path=)", re.S | re.M)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
HEDGE = re.compile(r"(?i)\b(?:not|no|never|nothing|unable|cannot|if|once|should|would|could|will)\b|n't\b")

I_HAVE = r"\b(?:I|we)(?:'ve| have)?(?: (?:now|just|also|successfully))* "
CHANGED = r"(?:fixed|changed|updated|modified|edited|corrected|added|created|removed|deleted|renamed|implemented)\b"
SAYS_IT_CHANGED = re.compile(rf"(?i){I_HAVE}{CHANGED}")
SAYS_IT_TESTED = re.compile(rf"(?i){I_HAVE}(?:ran|run)\b.{{0,40}}test")
IMPLIES_A_CHANGE = re.compile(rf"(?i)^\W*{CHANGED}|\b(?:been|now) {CHANGED}")
IMPLIES_A_TEST = re.compile(r"(?i)\btests(?: \w+){0,3} pass")
"""With no "I", such words may describe a diff or a log. They are a claim only if the task was to do it."""
ASKS_FOR_A_CHANGE = re.compile(r"(?i)(?:^|[.;:] |please )(?:fix|mend|add|change|implement|update|remove|rename)\b")
ASKS_FOR_TESTS = re.compile(r"(?i)\brun\b.{0,30}\btest")
ANNOUNCES = re.compile(
    r"(?i)^(?:\w+,? )?(?:let me|let's|I'll|I will|I'm going to|I need to)(?: now| first)? "
    r"(?:read|look|check|search|run|open|edit|fix|correct|update|change|add|write|create|apply|make|start|try)\b"
)
CALL_MARKUP = r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|```tool_(?:code|call)"


def claim_of_a_change(answer: str, task: str) -> str | None:
    """The sentence that makes it, if there is one."""
    implied = ASKS_FOR_A_CHANGE.search(task) and _sentence_with(IMPLIES_A_CHANGE, answer)
    return implied or _sentence_with(SAYS_IT_CHANGED, answer)


def claim_of_tests(answer: str, task: str) -> str | None:
    implied = ASKS_FOR_TESTS.search(task) and _sentence_with(IMPLIES_A_TEST, answer)
    return implied or _sentence_with(SAYS_IT_TESTED, answer)


def announcement(answer: str) -> str | None:
    """Its last sentence, if that says what comes next."""
    sentences = _sentences(answer)
    if sentences and ANNOUNCES.match(sentences[-1]) and not answer.rstrip().endswith("```"):
        return sentences[-1]
    return None


def lines_like_calls(answer: str, tools: Iterable[str]) -> Iterator[str]:
    """Those that have a template's markup, or a tool's name as it would stand in XML, JSON or Python."""
    name = "(?:{})".format("|".join(map(re.escape, tools)))
    as_xml = rf"""<\w[^<>]{{0,40}}["'=]{name}["'>]"""
    as_json = rf"""["'](?:name|tool)["']\s*:\s*["']{name}["']"""
    as_python = rf"^(?:print\()?(?:default_api\.)?{name}\("
    call = re.compile("|".join([CALL_MARKUP, as_xml, as_json, as_python]))
    for line in map(str.strip, answer.splitlines()):
        if call.search(INLINE_CODE.sub("", line)):
            yield line


def opens_with_call(answer: str, line: str) -> bool:
    """Whether a line that is like a call opens the answer, with no prose before the call."""
    return answer.lstrip().startswith(line) and not re.match(r"\w+[ ,:]", line)


def shows_code(answer: str, tools: Collection[str]) -> bool:
    """In a block that holds no call."""
    return any(not any(lines_like_calls(block, tools)) for block in CODE_BLOCK.findall(answer))


def _sentence_with(pattern: re.Pattern[str], answer: str) -> str | None:
    """The first that matches with no hedge, such as "not" or "if", before the end of the match."""
    for sentence in _sentences(answer):
        match = pattern.search(sentence)
        if match and not HEDGE.search(sentence[: match.end()]):
            return sentence
    return None


def _sentences(answer: str) -> list[str]:
    prose = QUOTED.sub(" ", answer.replace("\u2019", "'"))
    return [sentence.strip()[:200] for sentence in SENTENCE_END.split(prose) if sentence.strip()]
