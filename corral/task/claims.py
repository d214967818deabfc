"""What an answer claims to have done, to be held against what the run did. It knows English alone."""

import re

NOT_PROSE = re.compile(r'```.*?(?:```|\Z)|^>[^\n]*|"[^"\n]{0,300}"', re.S | re.M)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
HEDGE = re.compile(
    r"(?i)\b(?:not|no|never|nothing|without|unable|cannot|if|once|should|would|could|will|until)\b|n't\b"
)

DID = r"\b(?:I|we)(?:'ve| have| had)?(?: (?:now|just|also|then|already|successfully))* "
CHANGED = (
    r"(?:fixed|changed|updated|modified|edited|corrected|added|created|removed|deleted|renamed|replaced|rewr[io]t\w+"
    r"|implemented|refactored|applied|patched)\b"
)
SAYS_IT_CHANGED = re.compile(rf"(?i){DID}(?:{CHANGED}|made (?:the|these|this) (?:\w+ )?(?:change|fix|edit))")
IMPLIES_A_CHANGE = re.compile(rf"(?i)^\W*{CHANGED}|\b(?:has been|have been|is now|are now) (?:successfully )?{CHANGED}")
SAYS_IT_TESTED = re.compile(rf"(?i){DID}(?:(?:re-?)?(?:ran|run)|executed)\b.{{0,40}}(?:test|suite|check)")
IMPLIES_A_TEST = re.compile(r"(?i)\btests?(?: \w+){0,3} pass(?:e[sd]|ing)?\b|\btests (?:were|have been) run\b")

ASKS_FOR_A_CHANGE = re.compile(
    r"(?i)(?:^|[.;:,!] +|\b(?:please|and|then|you) +)"
    r"(?:fix|mend|add|change|implement|create|update|remove|delete|rename|refactor|make|correct|replace|repair)\b",
    re.M,
)
ASKS_FOR_TESTS = re.compile(r"(?i)\brun\b.{0,30}\b(?:test|suite)")
ANNOUNCES = re.compile(
    r"(?i)^(?:(?:now|next|first|then|ok(?:ay)?|so|great|good)\b\W*)*"
    r"(?:let me(?! know)|let's|let us"
    r"|I(?:'ll| will| am going to|'m going to| need to)(?! (?:not|be|leave|stop|need)\b))\b"
)


def claim_of_a_change(answer: str, task: str) -> str | None:
    """With no "I", such words may describe a diff or a log. They are a claim only if a change was asked for."""
    return _first(answer, SAYS_IT_CHANGED, IMPLIES_A_CHANGE if ASKS_FOR_A_CHANGE.search(task) else None)


def claim_of_tests(answer: str, task: str) -> str | None:
    is_asked_for = ASKS_FOR_A_CHANGE.search(task) or ASKS_FOR_TESTS.search(task)
    return _first(answer, SAYS_IT_TESTED, IMPLIES_A_TEST if is_asked_for else None)


def announcement(answer: str) -> str | None:
    """Its last sentence, if that says what comes next."""
    last = _sentences(answer)[-1:] if not answer.rstrip().endswith("```") else []
    return next((sentence for sentence in last if ANNOUNCES.match(sentence) and " if " not in sentence), None)


def _first(answer: str, *patterns: re.Pattern[str] | None) -> str | None:
    for sentence in _sentences(answer):
        for match in filter(None, (pattern and pattern.search(sentence) for pattern in patterns)):
            if not HEDGE.search(sentence[: match.end() + 9]):
                return sentence
    return None


def _sentences(answer: str) -> list[str]:
    prose = NOT_PROSE.sub(" ", answer.replace("\u2019", "'"))
    return [sentence.strip()[:200] for sentence in SENTENCE_END.split(prose) if sentence.strip()]
