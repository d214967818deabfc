"""A commit's message, from a model's answer in Markdown and in any language."""

import re
import textwrap

FENCED = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,})[^`\n]*$.*?(^[ \t]*\1|\Z)")
PROSE = re.compile(r"(?m)^(?![ \t]*(?:#+ |\||\*\*[^.。\n]*\*\*:?\s*$)).*[^\W_].*")
"""A line with a letter or a digit, unless it is a heading, a title in bold or a row of a table."""
MARKUP = re.compile(r"^\s*(?:(?:[#>*+-]+|\d+[.)])\s+)*|\*\*")
SENTENCE_END = re.compile(r"\.\s|[.:\uff1a]$|[。।]")
LONGEST_SUBJECT = 72


def commit_text(first_prompt: str | None, prompt: str, answer: str) -> str:
    """What the message is made from. An answer describes only its own prompt's work."""
    prompts = dict.fromkeys(filter(None, [first_prompt, prompt]))
    if not answer or len(prompts) > 1:
        return "\n\n".join([*prompts, answer])
    return f"{answer}\n\n{prompt}" if answer.lstrip().startswith("```") else answer


def commit_message(text: str) -> str:
    text = text.replace("\0", "").encode(errors="replace").decode().strip()
    outside = FENCED.sub("", text).strip()
    prose = PROSE.search(outside)
    line = MARKUP.sub("", prose[0] if prose else outside.partition("\n")[0])
    subject = SENTENCE_END.split(line.strip())[0] or "Changes made by Corral"
    if len(subject) > LONGEST_SUBJECT:
        subject = textwrap.wrap(subject, LONGEST_SUBJECT - 3)[0] + "..."
    return f"{subject}\n" if text.removesuffix(".") in (subject, "") else f"{subject}\n\n{text}\n"
