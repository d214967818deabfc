"""Calls that a Chat Completions server left in the text of a reply, in its chat template's own markup.

Running a call that was only quoted would let any file give orders. So when in doubt, the text stays text.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from corral.engine.messages import Call, Json, Text
from corral.engine.model import Reply, Request
from corral.providers.chat_format import UNEXPECTED_JSON

OPENING = re.compile(r"<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>")
TAGS = re.compile(r"(?:\s|</?tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>)*+")
XML_CALL = re.compile(r"<function=([\w.-]+)>((?:\s*<parameter=\w+>(?>.*?</parameter>))*+)\s*</function>", re.S)
XML_ARGUMENT = re.compile(r"<parameter=(\w+)>\n?(.*?)\n?</parameter>", re.S)
CLOSED_FENCE = re.compile(r"(?<![`~])(`{3,}+|~{3,}+).*?\n *\1", re.S)
ESCAPE = re.compile(r"\\+(?:u[0-9a-f]{4}|[nrtbf])")
MOST_CALLS = 3
"""In a formatted reply. With no limit, a small model repeats itself until it is cut off."""


class WrittenCall(NamedTuple):
    call: Call
    markup: str


def with_written_calls(reply: Reply, request: Request) -> Reply:
    """If the reply ends in such calls, and the model was shown none of them, they become real ones."""
    text = reply.message.content
    opening = OPENING.search(text)
    if not opening or reply.flaw or reply.message.calls:
        return reply
    prose = text[: opening.start()]
    with suppress(*UNEXPECTED_JSON):
        written = list(_read_calls(text[opening.start() :], request))
        if written and not _opens_a_quotation(prose) and not _was_shown(written, request):
            return _with_calls(reply, prose, [call for call, _ in written])
    return reply


def call_format(request: Request) -> Json:
    """llama-server ignores `tool_choice: required`, but keeps to a schema for the whole reply."""
    calls = [
        _object(name={"const": tool["name"]}, arguments=tool["parameters"])
        for tool in request.tools
        if tool["name"] in request.required_tools
    ]
    schema = _object(calls={"type": "array", "items": {"anyOf": calls}, "minItems": 1, "maxItems": MOST_CALLS})
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def with_formatted_calls(reply: Reply) -> Reply:
    """For the reply to a request that gave `call_format`."""
    with suppress(*UNEXPECTED_JSON):
        if not reply.message.calls:
            formatted = json.loads(reply.message.content, strict=False)
            return _with_calls(reply, "", list(map(_json_call, formatted["calls"])))
    return reply


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _with_calls(reply: Reply, prose: str, calls: list[Call]) -> Reply:
    return replace(reply, message=replace(reply.message, parts=(Text(prose), *calls)))


def _read_calls(markup: str, request: Request) -> Iterator[WrittenCall]:
    """Raises one of UNEXPECTED_JSON if the markup holds anything else."""
    start = _after_tags(markup, 0)
    while start < len(markup):
        xml = XML_CALL.match(markup, start)
        if xml:
            end = xml.end()
            yield WrittenCall(_xml_call(xml[1], xml[2], request), xml[0])
        else:
            value, end = json.JSONDecoder(strict=False).raw_decode(markup, start)
            items = value if isinstance(value, list) else [value]
            for item in items:
                yield WrittenCall(_json_call(item), markup[start:end])
        start = _after_tags(markup, end)


def _after_tags(markup: str, position: int) -> int:
    tags = TAGS.match(markup, position)
    assert tags
    return tags.end()


def _json_call(value: Any) -> Call:
    arguments = value["arguments"] if "arguments" in value else value["parameters"]
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    return Call(value["name"].strip(), {**arguments})


def _xml_call(name: str, body: str, request: Request) -> Call:
    """Every value is text in this form, so the tool's schema says which are meant as JSON."""
    schema: Json = next((tool["parameters"] for tool in request.tools if tool["name"] == name), {})
    arguments = dict(XML_ARGUMENT.findall(body))
    for key, value in arguments.items():
        if schema.get("properties", {}).get(key, {}).get("type") != "string":
            with suppress(ValueError):
                arguments[key] = json.loads(value)
    return Call(name, arguments)


def _opens_a_quotation(prose: str) -> bool:
    """A template puts a call on a line of its own, or straight after the end of a sentence."""
    last_line = prose.rpartition("\n")[2]
    if last_line and not re.fullmatch(r"\w.*[.!。]", last_line):
        return True
    return bool(re.search("```|~~~", CLOSED_FENCE.sub("", prose)))  # A code fence that is still open.


def _was_shown(written: list[WrittenCall], request: Request) -> bool:
    """Whether one text of the request has all the words of a call. A quotation seldom keeps its form exactly."""
    if any(message.media for message in request.messages):  # An image or a PDF may hold any text.
        return True
    forms = []
    for call, markup in written:
        forms += [_words(markup), _words(json.dumps([call.name, call.args]))]
    return any(form <= shown for shown in map(_words, _texts_in(request)) for form in forms)


def _texts_in(request: Request) -> Iterator[str]:
    yield request.system
    yield from (tool["description"] for tool in request.tools)
    for message in request.messages:
        yield from (part.text for part in message.parts if isinstance(part, Text))
        yield from (json.dumps(list(call.args_for_history.values())) for call in message.calls)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z_]+", ESCAPE.sub(" ", text.lower())))
