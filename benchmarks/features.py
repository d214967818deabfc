"""Each feature, as a case to time in any workspace."""

import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.jobs import REPORT
from benchmarks.rig import CORRAL, Case, Rig
from benchmarks.sandbox import BASIC
from tests.support import hosted, wire
from tests.support.loopback import Loopback
from tests.support.program import make_files
from tests.support.script import Raw, call, finish, say, shell, together, write

PATTERN = r"def \w+_(cache|operator)\("
CHAT = "from corral import AIAgent; agent = AIAgent()\nfor _ in range({}): agent.chat('hello')"
CHECK = "test ! -e tests/test_new.py || test -e new.py"
"""It takes no time, so all that is measured is Corral's."""
OWN_SERVER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
for _ in range(100):
    socket.create_connection(server.getsockname()).close()
    server.accept()[0].close()
"""


class Services(NamedTuple):
    """Those besides the rig's Gemini."""

    chat: Loopback
    openai: Loopback
    anthropic: Loopback


@contextmanager
def serving() -> Iterator[Services]:
    with (
        Loopback(wire.Chat()) as chat,
        Loopback(hosted.Responses()) as openai,
        Loopback(hosted.Messages()) as anthropic,
    ):
        chat.pages["/page"] = Raw(200, b"A page to download.")
        yield Services(chat, openai, anthropic)


def succeeded(service: Loopback) -> bool:
    results = service.results if service.requests else []
    return not any(re.match("error|Timed|Exit code [^0]", result) for result in results)


def remove_the_work(folder: Path) -> None:
    for name in ("scratch.txt", "new.py", "tests/test_new.py"):
        (folder / name).unlink(missing_ok=True)


def proof(folder: Path, *flags: str) -> Case:
    turn = together(write("new.py", ""), write("tests/test_new.py", ""), finish(changed=True))
    command = [CORRAL, "-C", ".", "--check", CHECK, *flags, "go"]
    return Case(command, folder, [turn], prepare=lambda: remove_the_work(folder))


def cases(rig: Rig, folder: Path, services: Services) -> dict[str, Case]:
    def corral(*flags: str, turns=(), **more) -> Case:
        return Case([CORRAL, "-C", ".", *flags], folder, turns, verify=succeeded, **more)

    def forget() -> None:
        shutil.rmtree(rig.home / ".local/state/corral", ignore_errors=True)

    def remove_scratch() -> None:
        remove_the_work(folder)

    def by_prefix(service: Loopback) -> Case:
        return corral("-m", service.wire.model, "go", turns=[say()], service=service, env=hosted.variables_for(service))

    local = services.chat
    given = make_files(rig.scratch, {"schema.json": '{"type": "integer"}', "log.txt": "a line of a log\n" * 20_000})
    failing = [together(write("scratch.txt", "one\n"), shell("echo two >> scratch.txt")), finish("No.", done=False)]
    change = [together(write("scratch.txt", "one\n"), shell("echo two >> scratch.txt")), say()]
    # A name beside the port starts the proxy, and --noproxy '' sends even localhost through it.
    named = ["--allow-host=a.test", f"--allow-host=localhost:{local.server_port}"]
    download = [shell(f"curl -sf --noproxy '' {local.url}/page"), say()]
    own_server = [shell(shlex.join([sys.executable, "-c", OWN_SERVER])), say()]
    return {
        "one request": corral("go", turns=[say()]),
        "a bug report": corral(REPORT, turns=[say()]),
        "`--json`": corral("--json", "go", turns=[say()]),
        "`--schema`": corral("--schema", str(given / "schema.json"), "go", turns=[finish(1)]),
        "`--attach`, 320 KB": corral("--attach", str(given / "log.txt"), "go", turns=[say()]),
        "`--resume`": corral("--resume", "last", turns=[say()]),
        "`--base-url`": corral("--base-url", f"{local.url}/v1", "-m", "local", "go", turns=[say()], service=local),
        "`-m openai:`": by_prefix(services.openai),
        "`-m anthropic:`": by_prefix(services.anthropic),
        "`AIAgent`": Case([sys.executable, "-c", CHAT.format(1)], folder, [say()]),
        "`run_task`": Case([sys.executable, "-c", "import corral; corral.run_task('go', '.')"], folder, [say()]),
        "a search": corral("go", turns=[call("search_files", pattern=PATTERN), say()]),
        "a command, first snapshot": corral("go", turns=[shell("echo"), say()], prepare=forget),
        "two commands": corral("go", turns=[shell("echo 1"), shell("echo 2"), say()]),
        "`--check`": corral("--check", "true", "go", turns=[say()]),
        "`--prove`": proof(folder, "--prove"),
        "`--allow-host`, one download": corral(*named, "go", turns=download),
        "localhost at the basic level, 100 connections": Case(
            [*BASIC, CORRAL, "-C", ".", "go"], folder, own_server, verify=succeeded
        ),
        "`--dry-run`": corral("--dry-run", "go", turns=change, prepare=remove_scratch),
        "`--atomic`, taken back": corral("--atomic", "go", turns=failing, exit_code=6),
        "a write and a command": corral("go", turns=change, prepare=remove_scratch),
        "`--diff`": corral("--diff"),
        "`--undo`": corral("--undo"),
        "`--redo`": corral("--redo"),
        "`--exec`": corral("--exec", "true", prepare=remove_scratch),
        "a command that prints 1 GB": corral("go", turns=[shell("yes | head -c 1000000000"), say()]),
        "du": Case(["du", "-s"], folder),
        "ripgrep": Case(["rg", "-n", "--hidden", PATTERN, "."], folder),
    }


def conversation(rig: Rig, messages: int) -> Case:
    return Case([sys.executable, "-c", CHAT.format(messages)], rig.scratch, [say()] * messages)
