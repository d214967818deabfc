"""Each feature, as a case to time in any workspace."""

import shutil
import sys
from pathlib import Path

from benchmarks.jobs import REPORT
from benchmarks.peer_wires import Service
from benchmarks.rig import CORRAL, Case, Rig
from tests.support.program import make_files
from tests.support.script import call, finish, say, shell, together, write

PATTERN = r"def \w+_(cache|operator)\("
CHAT = "from corral import AIAgent; agent = AIAgent()\nfor _ in range({}): agent.chat('hello')"


def succeeded(service: Service) -> bool:
    results = service.results if service.requests else []
    return not any(result.startswith(("error", "Timed", "Exit code 1")) for result in results)


def cases(rig: Rig, folder: Path, local: Service) -> dict[str, Case]:
    def corral(*flags: str, turns=(), **more) -> Case:
        return Case([CORRAL, "-C", ".", *flags], folder, turns, verify=succeeded, **more)

    def forget() -> None:
        shutil.rmtree(rig.home / ".local/state/corral", ignore_errors=True)

    def remove_scratch() -> None:
        (folder / "scratch.txt").unlink(missing_ok=True)

    given = make_files(rig.scratch, {"schema.json": '{"type": "integer"}', "log.txt": "a line of a log\n" * 20_000})
    failing = [together(write("scratch.txt", "one\n"), shell("echo two >> scratch.txt")), finish("No.", done=False)]
    change = [together(write("scratch.txt", "one\n"), shell("echo two >> scratch.txt")), say()]
    return {
        "one request": corral("go", turns=[say()]),
        "a bug report": corral(REPORT, turns=[say()]),
        "`--json`": corral("--json", "go", turns=[say()]),
        "`--schema`": corral("--schema", str(given / "schema.json"), "go", turns=[finish(1)]),
        "`--attach`, 320 KB": corral("--attach", str(given / "log.txt"), "go", turns=[say()]),
        "`--resume`": corral("--resume", "last", turns=[say()]),
        "`--base-url`": corral("--base-url", f"{local.url}/v1", "-m", "local", "go", turns=[say()], service=local),
        "`run_task`": Case([sys.executable, "-c", "import corral; corral.run_task('go', '.')"], folder, [say()]),
        "a search": corral("go", turns=[call("search_files", pattern=PATTERN), say()]),
        "a command, first snapshot": corral("go", turns=[shell("echo"), say()], prepare=forget),
        "two commands": corral("go", turns=[shell("echo 1"), shell("echo 2"), say()]),
        "`--check`": corral("--check", "true", "go", turns=[say()]),
        "`--dry-run`": corral("--dry-run", "go", turns=change),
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
