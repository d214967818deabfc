"""Events as plain text, for whoever asked to see everything."""

import json
import re

from corral.engine.events import Called, Calling, Dropped, Event, FallingBack, Replied, Retrying, Shortened
from corral.engine.model import Usage

# Control characters other than tab and newline, and the marks that reorder text on the screen.
CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out every character that a terminal would obey."""
    return CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def describe_usage(usage: Usage) -> str:
    return (
        f"{usage.prompt_tokens} prompt ({usage.cached_tokens} cached), "
        f"{usage.output_tokens} output, {usage.thinking_tokens} thinking tokens"
    )


def describe(event: Event) -> str:
    """Empty for an event that is not traced."""
    match event:
        case Retrying(_, wait, reason):
            return f"{reason}\nTrying again in {wait:g} s."
        case FallingBack(model, reason):
            return f"{reason}\nGoing on with {model}."
        case Dropped(what, reason):
            return f"{reason}\nGoing on without {what}."
        case Shortened(before, after):
            return f"The context was nearly full. Old results were dropped: about {before:,} tokens became {after:,}."
        case Replied(iteration, _, usage, seconds, flaw):
            line = f"Request {iteration}: {describe_usage(usage)}, {seconds:.1f} s"
            return f"{line}; the reply {flaw}" if flaw else line
        case Calling(name, args):
            return f"→ {name}({json.dumps(args, ensure_ascii=False)})"
        case Called(_, text, failed):
            return indent(f"error: {text}" if failed else text)
    return ""


def indent(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.rstrip("\n").split("\n"))
