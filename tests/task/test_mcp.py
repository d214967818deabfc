"""--mcp."""

import json
import os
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
        ({}, 'no "command"'),
    ],
)
def test_one_that_does_not_start_is_exit_2(corral, server, told):
    run = corral.play(say(), flags=flags(corral, desk=server))

    assert run.code == 2
    assert told in run.err
    assert "Traceback" not in run.err
    assert corral.service.requests == []


def test_over_http_and_through_run_task(corral):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([SERVER["command"], *SERVER["args"], str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(is_up)
            corral.service.play(LOOK_UP, say())
            run_task("go", "calculator", mcp=flags(corral, desk={"url": f"http://127.0.0.1:{port}/mcp"})[1])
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
    ]

    time, log, _ = corral.results(together(*steps), flags=flags(corral, **servers))

    sent = json.dumps(corral.service.requests[1].body)
    assert "Europe/Oslo" in time
    assert "start" in log
    assert "image/png" in sent
    assert "$schema" not in sent
