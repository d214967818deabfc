"""--mcp."""

import json
import os
import re
import socket
import subprocess
import sys
import uuid

import pytest

from corral import run_task
from tests.support.program import KEY, ROOT, commit_all, make_files, processes_with, wait_until
from tests.support.script import HANG, call, say, together

SERVER = {"command": sys.executable, "args": [str(ROOT / "tests/support/mcp_server.py")]}
LOOK_UP = call("mcp__desk__look_up", ticket=7)


def flags(corral, **servers):
    return ["--mcp", make_files(corral.base, {"mcp.json": json.dumps({"mcpServers": servers})}) / "mcp.json"]


def echo(*tools, argv=(), **given):
    script = ROOT / "tests/support/mcp_echo_server.py"
    return {"command": sys.executable, "args": [str(script), json.dumps({"tools": tools or [{}], **given}), *argv]}


def declared_tools(corral):
    declarations = corral.service.requests[0].body["tools"][0]["functionDeclarations"]
    return {tool["description"]: tool["name"] for tool in declarations if tool["name"].startswith("mcp__")}


def text(content):
    return {"type": "text", "text": content}


def test_results_are_capped_and_masked_and_a_server_that_dies_is_an_error_result(corral):
    corral.env["DESK_TOKEN"] = "hunter2-hunter2"
    steps = [LOOK_UP, call("mcp__desk__look_up", ticket="x"), call("mcp__desk__look_up", ticket=8)]
    steps += [call("mcp__desk__environment"), call("mcp__desk__die"), LOOK_UP]

    found, wrong, failed, variables, *dead = corral.results(
        together(*steps), flags=flags(corral, desk=SERVER | {"env": {"TOKEN": "${DESK_TOKEN}"}})
    )

    assert found == "The heron is missing"
    assert "Wrong arguments" in wrong
    assert failed.startswith("error")
    assert "2retnuh [secret:" in variables
    assert KEY[::-1] not in variables
    assert len(variables) < 41_000
    assert all(result.startswith("error: The server failed") for result in dead)


@pytest.mark.parametrize("is_killed", [False, True])
def test_no_server_outlives_the_run(corral, is_killed):
    marker = f"linger-{uuid.uuid4()}"
    corral.service.play(call("mcp__desk__linger", marker=marker), HANG if is_killed else say())
    process = corral.start(*flags(corral, desk=SERVER), "go")
    wait_until(lambda: len(corral.service.requests) == 2)
    if is_killed:
        assert processes_with(marker)
        process.kill()
    corral.finish(process)

    wait_until(lambda: not processes_with(marker), 5)


@pytest.mark.parametrize("mode", ["--read-only", "--dry-run"])
def test_a_run_that_may_change_nothing_gets_only_the_tools_that_read(corral, mode):
    corral.play(say(), flags=[*flags(corral, desk=SERVER), mode])

    declared = str(corral.service.requests[0].body["tools"])
    assert "look_up" in declared
    assert "linger" not in declared


@pytest.mark.parametrize(
    ("server", "told"),
    [
        ({"command": "no-such-program"}, "no program"),
        ({"command": "sh", "args": ["-c", "echo broken >&2"]}, "broken"),
        (SERVER | {"env": {"K": "${GEMINI_API_KEY}"}}, "own key"),
        (SERVER | {"args": ["--key=${GEMINI_API_KEY}"]}, "own key"),
        ({"url": "http://127.0.0.1:1/${GEMINI_API_KEY}"}, "own key"),
        (SERVER | {"cwd": "${NOWHERE}"}, "NOWHERE is not set"),
        ({}, 'no "command"'),
    ],
)
def test_one_that_does_not_start_is_exit_2(corral, server, told):
    run = corral.play(say(), flags=flags(corral, desk=server))

    assert run.code == 2
    assert told in run.err
    assert "Traceback" not in run.err
    assert corral.service.requests == []


def test_tools_whose_names_would_be_the_same_are_each_callable_and_keep_their_names(corral):
    names = {"a": ["x" * 70 + "1", "x" * 70 + "2", "b.c", "b/c", "b_c", "b__c", "_d"], "a__b": ["c"], "a_": ["d"]}
    tools = {server: [{"name": name, "description": name} for name in names[server]] for server in names}
    corral.play(say(), flags=flags(corral, **{server: echo(*tools[server]) for server in tools}))
    declared = declared_tools(corral)

    backwards = {server: echo(*reversed(tools[server])) for server in reversed(tools)}
    results = corral.results(
        together(*map(call, declared.values())), flags=[*flags(corral, **backwards), "--resume", "last"]
    )

    assert [json.loads(result)["name"] for result in results] == [name for server in names for name in names[server]]
    assert declared_tools(corral) == declared
    assert declared["b_c"] == "mcp__a__b_c"
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in declared.values())


def test_a_schema_with_patterns_of_javascript_is_applied_and_one_that_cannot_be_read_is_left_to_the_server(corral):
    letters = {"type": "object", "properties": {"name": {"pattern": r"^\p{L}+$"}}}
    unreadable = {"type": "object", "properties": {"name": {"pattern": "[^]"}}}
    server = echo({"inputSchema": letters, "outputSchema": letters}, {"name": "other", "inputSchema": unreadable})
    steps = [call("mcp__a__echo", name="Åse"), call("mcp__a__echo", name="R2"), call("mcp__a__other", name="R2")]

    good, bad, unchecked = corral.results(together(*steps), flags=flags(corral, a=server))

    assert json.loads(good)["arguments"] == {"name": "Åse"}
    assert "Wrong arguments" in bad
    assert json.loads(unchecked)["arguments"] == {"name": "R2"}


def test_null_is_passed_where_the_schema_allows_it_and_else_leaves_an_optional_argument_out(corral):
    fields = {"id": {"type": "integer"}, "title": {"type": "string"}, "owner": {"type": ["string", "null"]}}
    children = {"anyOf": [{"type": "array", "items": {"$ref": "#"}}, {"type": "null"}]}
    schema = {"type": "object", "properties": fields | {"children": children}, "required": ["id"]}
    given = {"id": 1, "title": None, "owner": None}
    steps = [call("mcp__a__echo", **given, children=[given]), call("mcp__a__echo", id=None)]

    passed, refused = corral.results(together(*steps), flags=flags(corral, a=echo({"inputSchema": schema})))

    assert json.loads(passed)["arguments"] == {"id": 1, "owner": None, "children": [{"id": 1, "owner": None}]}
    assert "'id' is a required property" in refused
    assert '"children": [{"id": 1, "title": null' in json.dumps(corral.service.requests[1].body)


@pytest.mark.parametrize(
    ("texts", "structured", "shown"),
    [
        (["One found."], {"names": ["Åse"]}, 'One found.\n{"names": ["Åse"]}'),
        (["One found.", '{"b":2,\n"a":1}'], {"a": 1, "b": 2}, 'One found.\n{"b":2,\n"a":1}'),
        (["7"], {"result": "7"}, "7"),
        (['{"a":1}', '{"a":2}'], {"result": [{"a": 1}, {"a": 2}]}, '{"a":1}\n{"a":2}'),
        ([], {"result": []}, '{"result": []}'),
    ],
)
def test_structured_content_is_shown_once(corral, texts, structured, shown):
    server = echo(result={"content": list(map(text, texts)), "structuredContent": structured})

    assert corral.results(call("mcp__a__echo"), flags=flags(corral, a=server)) == [shown]


def test_every_kind_of_content_is_at_least_named_and_is_masked_and_capped(corral):
    content = [
        {"type": "resource_link", "uri": "desk://7", "name": "Ticket 7", "description": "About a heron"},
        {"type": "resource", "resource": {"uri": "desk://notes", "text": "Last seen\nat the pond"}},
        {"type": "resource", "resource": {"uri": "desk://all.zip", "mimeType": "application/zip", "blob": "QUJD"}},
        {"type": "audio", "mimeType": "audio/wav", "data": "QUJD"},
    ]
    server = echo(result={"content": content, "structuredContent": {"key": KEY, "rows": ["row"] * 15_000, "end": 1}})

    [result] = corral.results(call("mcp__a__echo"), flags=flags(corral, a=server))

    for fact in ("desk://7", "About a heron", "desk://notes", "seen\nat the pond", "desk://all.zip", "audio/wav"):
        assert fact in result
    assert "QUJD" not in result
    assert '{"key": "[secret:' in result
    assert result.endswith('"end": 1}')
    assert len(result) < 41_000


def test_instructions_reach_the_model_masked_and_capped(corral):
    server = echo(instructions=f"Look a ticket up first, with {KEY}. " + "And so on. " * 5000)

    corral.play(say(), flags=flags(corral, desk=server, silent=echo()))

    system = json.dumps(corral.service.requests[0].body["systemInstruction"])
    assert "desk says of its tools\\nLook a ticket up first, with [secret:" in system
    assert "silent" not in system
    assert len(system) < 15_000


def test_variables_are_expanded_in_every_part_of_an_entry(corral):
    corral.env |= {"TEAM": "herons", "EMPTY": "", "PROGRAM": sys.executable, "DESK_TOKEN": "hunter2-hunter2"}
    argv = ["--team=${TEAM}", "${UNSET:-a}", "${EMPTY:-b}", "${TEAM:-c}", "${EMPTY}", "$TEAM", "${DESK_TOKEN}"]
    server = echo(argv=argv) | {"command": "${PROGRAM}", "cwd": "${HOME}", "env": {"GROUP": "${TEAM}"}}

    [result] = corral.results(call("mcp__a__echo"), flags=flags(corral, a=server))

    seen = json.loads(result)
    assert seen["argv"][:-1] == ["--team=herons", "a", "b", "herons", "", "$TEAM"]
    assert seen["argv"][-1].startswith("[secret:")
    assert seen["cwd"] == str(corral.home)
    assert seen["env"]["GROUP"] == "herons"


def test_a_server_gets_the_proxy_and_certificate_variables_and_no_key(corral):
    network = {"HTTPS_PROXY": "http://127.0.0.1:1", "no_proxy": "127.0.0.1", "NODE_EXTRA_CA_CERTS": "/company.pem"}
    withheld = {"CORRAL_API_KEY": "one-key", "OPENAI_API_KEY": "another", "all_proxy": "socks5://127.0.0.1:1"}
    corral.env |= network | withheld

    [result] = corral.results(call("mcp__a__echo"), flags=flags(corral, a=echo() | {"env": {"ALL_PROXY": ""}}))

    seen = json.loads(result)["env"]
    assert network.items() <= seen.items()
    assert seen["ALL_PROXY"] == ""
    assert not seen.keys() & {"GEMINI_API_KEY", *withheld}


def test_over_http_and_through_run_task(corral, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([SERVER["command"], *SERVER["args"], str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(is_up)
            corral.service.play(LOOK_UP, say())
            monkeypatch.setenv("DESK_PORT", str(port))
            run_task("go", "calculator", mcp=flags(corral, desk={"url": "http://127.0.0.1:${DESK_PORT}/mcp"})[1])
        finally:
            server.kill()

    assert corral.service.results == ["The heron is missing"]


@pytest.mark.skipif(not os.environ.get("CORRAL_TEST_MCP"), reason="opt-in: set CORRAL_TEST_MCP=1")
def test_the_reference_servers(corral):
    folder = corral.base / "servers"
    subprocess.run(["uv", "venv", "-q", folder], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "-p", folder, "mcp-server-time", "mcp-server-git"], check=True)
    subprocess.run(["npm", "install", "--prefix", folder, "@modelcontextprotocol/server-everything"], check=True)
    commit_all(corral.files({"a": ""}))
    servers = {name: {"command": f"{folder}/bin/mcp-server-{name}"} for name in ("time", "git")}
    servers["all"] = {"command": f"{folder}/node_modules/.bin/mcp-server-everything"}
    steps = [
        call("mcp__time__get_current_time", timezone="Europe/Oslo"),
        call("mcp__git__git_log", repo_path=str(corral.workspace)),
        call("mcp__all__get-tiny-image"),
        call("mcp__all__get-structured-content", location="Chicago"),
        call("mcp__all__get-resource-links", count=1),
    ]

    time, log, _, weather, links = corral.results(together(*steps), flags=flags(corral, **servers))

    sent = json.dumps(corral.service.requests[1].body)
    assert "Europe/Oslo" in time
    assert "start" in log
    assert "image/png" in sent
    assert weather.count("humidity") == 1
    assert "demo://resource" in links
    assert "What the MCP server all says" in sent
    assert "$schema" not in sent
