"""Calls that a model wrote out as text. Taken for an answer, one would end the run as a success with nothing done."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from corral.engine.messages import Call, Json, Text
from corral.engine.model import Flaw, Reply

MARKUP = re.compile(r"<tool_call>|<function[= ]|```tool_(?:code|call)|\[TOOL_CALLS\]|<\|python_tag\|>|\bdefault_api\.")
JSON_START = re.compile(r"""\{\s*["'](?:name|tool|function|type|arguments|parameters)["']\s*:""")
XML_CALL = re.compile(r"<function=([\w.-]+)>(.*?)(?:</function>|(?=</tool_call>))", re.S)
XML_ARGUMENT = re.compile(r"<parameter=(\w+)>\n?(.*?)\n?</parameter>", re.S)
INLINE_CODE = re.compile(r"(?<!`)`[^`\n]+`(?!`)")
WRAPPING = re.compile(r"(?:[\s,\[\]()]|```\w*|</?tool_call>|<\|python_tag\|>|TOOL_CALLS|print|default_api\.)*+")
OPENING = re.compile(r"(?:\s|\[|```\w*|<tool_call>|<\|python_tag\|>|TOOL_CALLS\]|print\(|default_api\.){1,20}\Z")
ASKS_ABOUT = re.compile(
    r"(?i)\b(?:what|how|why|show|explain|example|describe|format|syntax|looks? like|quote|document)"
)
OF_CALLS = re.compile(r"(?i)(?:tool|function)[ _-]?(?:call|code|use)|<function")
AS_AN_EXAMPLE = re.compile(r"(?i)(?:example|e\.g\.|for instance|such as|looks? like(?: this)?)[^\n.]{0,60}\s*\Z")
MOST_TRIED = 50


class Written(NamedTuple):
    start: int
    end: int
    call: Call


def with_written_calls(reply: Reply, tools: Sequence[Json], prompt: str) -> Reply:
    """The reply with such calls as real ones, and without what the model imagined after them."""
    text, names = reply.message.content, {tool["name"]: tool["parameters"] for tool in tools}
    if reply.message.calls or reply.flaw not in (None, Flaw.CUT_OFF) or not names:
        return reply
    unquoted = INLINE_CODE.sub(lambda match: " " * len(match[0]), text)
    found = sorted((*_as_json(text), *_as_xml(text, names), *_as_python(text, names)), key=lambda one: one.start)
    found = [one for one in found if one.call.name in names and unquoted[one.start] != " "]
    start = (
        found[0].start if found else markup.start() if (markup := MARKUP.search(unquoted)) else _broken(unquoted, names)
    )
    if start is None:
        return reply
    opening = OPENING.search(text, max(start - 200, 0), start)
    intro = text[: opening.start() if opening else start]
    is_asked_for = ASKS_ABOUT.search(prompt) and (OF_CALLS.search(prompt) or any(_about(n, prompt) for n in names))
    is_bare = not intro and MARKUP.match(text.lstrip())
    if (is_asked_for and not is_bare) or (AS_AN_EXAMPLE.search(intro[-200:]) and not text.lstrip().startswith("<")):
        return reply
    if not found:
        return replace(reply, flaw=reply.flaw or Flaw.MALFORMED)
    together = found[:1]
    for one in (one for one in found if one.start >= together[-1].end):
        if not WRAPPING.fullmatch(text, together[-1].end, one.start):
            break
        together.append(one)
    return replace(reply, flaw=None, message=replace(reply.message, parts=(Text(intro), *(o.call for o in together))))


def _about(name: str, prompt: str) -> bool:
    """A name such as `calculator` or `finish` is also a word, and counts only beside `call` or `tool`."""
    return name in prompt and ("_" in name or bool(re.search(r"(?i)\b(?:call|tool)", prompt)))


def _broken(text: str, names: Json) -> int | None:
    """Where a call of a real tool starts that is not valid JSON."""
    starts = re.finditer(r"""\{\s*["']name["']\s*:\s*["']([\w.-]+)["']\s*,\s*["']argu""", text)
    return next((match.start() for match in starts if match[1] in names), None)


def _as_json(text: str) -> Iterator[Written]:
    decoder = json.JSONDecoder(strict=False)
    for _, match in zip(range(MOST_TRIED), JSON_START.finditer(text), strict=False):
        with suppress(RecursionError, ValueError):
            value, end = decoder.raw_decode(text, match.start())
            inner = value["function"] if isinstance(value.get("function"), dict) else value
            name = inner.get("name") or inner.get("tool")
            for key in inner.keys() & {"arguments", "parameters", "args"}:
                args = json.loads(inner[key]) if isinstance(inner[key], str) else inner[key]
                # A declaration also has a name and parameters.
                if isinstance(name, str) and isinstance(args, dict) and "properties" not in args:
                    yield Written(match.start(), end, Call(name, args))


def _as_xml(text: str, names: Json) -> Iterator[Written]:
    for match in XML_CALL.finditer(text):
        properties = names.get(match[1], {}).get("properties", {})
        args = {name: _typed(value, properties.get(name, {})) for name, value in XML_ARGUMENT.findall(match[2])}
        with suppress(RecursionError, ValueError):
            args = args or json.loads(match[2])
        yield Written(*match.span(), Call(match[1], args if isinstance(args, dict) else {}))


def _typed(value: str, schema: Json) -> Any:
    with suppress(RecursionError, ValueError):
        return value if schema.get("type") == "string" else json.loads(value)
    return value


def _as_python(text: str, names: Json) -> Iterator[Written]:
    """As Gemini writes them in a tool_code fence, with every argument named."""
    starts = re.finditer(r"^(?:print\()?(?:default_api\.)?(\w+)\((?=\s*\w+=)", text, re.M)
    for _, match in zip(range(MOST_TRIED), (match for match in starts if match[1] in names), strict=False):
        ends = (closing.end() for closing in re.finditer(r"\)(?=\)?[ \t]*(?:\n|\Z|```))", text[match.end() :]))
        for _, end in zip(range(MOST_TRIED), ends, strict=False):
            with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
                node = ast.parse(text[match.start(1) : match.end() + end], mode="eval").body
                if isinstance(node, ast.Call):
                    args = {str(word.arg): ast.literal_eval(word.value) for word in node.keywords}
                    yield Written(match.start(1), match.end() + end, Call(match[1], json.loads(json.dumps(args))))
                    break
