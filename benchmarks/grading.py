"""One HumanEvalFix task: its workspace, and a grade that takes nothing on the agent's word."""

import secrets
import tempfile
from pathlib import Path

from corral.sandbox.policy import Grants
from corral.secrets.mask import Mask
from corral.workspace.opening import hold, open_workspace
from corral.workspace.workspace import Limits

PROMPT = "Fix the bug in {entry_point} in solution.py, so that tests.py passes."
CHECK = "python3 tests.py"
TIMEOUT = 60
# Several of the bugs are endless loops.
PREAMBLE = "import faulthandler\n\nfaulthandler.dump_traceback_later(5, exit=True)\nfrom solution import *\n"


def lay_out(task: dict[str, str], folder: Path) -> None:
    (folder / "solution.py").write_text(task["prompt"] + task["buggy_solution"], encoding="utf-8")
    (folder / "tests.py").write_text(f"{PREAMBLE}{task['test']}\n", encoding="utf-8")


def grade(task: dict[str, str], solution: Path) -> bool:
    """Run clean tests on the solution alone, in the sandbox. They must reach their end, not just exit with 0."""
    if solution.is_symlink() or not solution.is_file():
        return False
    word = secrets.token_hex()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        lay_out(task | {"test": f"{task['test']}\nprint({word!r})"}, folder)
        (folder / "solution.py").write_bytes(solution.read_bytes())
        grants = Grants(str(folder), workspace_writable=False)
        with (
            hold(folder, print) as state,
            open_workspace(state, grants, Mask(), Limits(TIMEOUT, TIMEOUT, 0)) as workspace,
        ):
            finished = workspace.shell.run(CHECK, TIMEOUT)
    return finished.exit_code == 0 and finished.output.rstrip().endswith(word)
