"""The real program, run in a scratch home against a loopback service."""

import json
import os
import shutil
import stat
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from tests.support.forked import run_forked
from tests.support.hosted import Hosted, variables_for
from tests.support.script import Raw, say

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
KEY = "AIza-test-key-0123456789"
NOBODY = 65534
BUG = ('"*": 2, "/": 2', '"*": 1, "/": 1')


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def result(self):
        assert self.events[-1]["type"] == "result"
        assert self.events[-1]["exit_code"] == self.code
        return self.events[-1]


def checked_outcome(code, out, err):
    outcome = Outcome(code, out.decode(errors="surrogateescape"), err.decode())
    assert "A fault in Corral" not in outcome.err, outcome.err
    assert KEY not in outcome.out + outcome.err
    return outcome


class Corral:
    patience = 120
    program = (str(ROOT / "main.py"),)
    may_fork = False
    """Whether a run that is only waited for may be a fork, in place of a new Python."""

    def __init__(self, base, service):
        self.base, self.service = base, service
        self.workspace, self.home, self.state = base / "calculator", base / "home", base / "state"
        for folder in (self.workspace, self.home, self.state, base / "tmp"):
            folder.mkdir(exist_ok=True)
        self.traits, self.flags = [], []
        self.reachable = [base, ROOT, Path(sys.prefix), Path(sys.base_prefix)]
        self.env = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), "/usr/local/bin", "/usr/bin", "/bin"]),
            "HOME": str(self.home),
            "XDG_STATE_HOME": str(self.state),
            "TMPDIR": str(base / "tmp"),
            "LANG": "C.UTF-8",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # Ours would take most of a sample project's time.
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": service.url,
            **variables_for(service),
        }
        if service.wire.name == "chat":
            self.flags = ["--base-url", f"{service.url}/v1", "-m", "local"]
        elif isinstance(service.wire, Hosted):
            self.flags = ["-m", service.wire.model]

    def command(self, *arguments):
        return self.on_its_machine([sys.executable, *self.program, *self.flags, *map(str, arguments)])

    def on_its_machine(self, program):
        if not self.traits:
            return program
        self._hand_files_over()
        machine = [sys.executable, str(Path(__file__).with_name("machine.py"))]
        return [*machine, ",".join(self.traits), ":".join(map(str, self.reachable)), *program]

    def _hand_files_over(self):
        if "user" in self.traits:
            subprocess.run(["chown", "-hR", "--from=0", f"{NOBODY}:{NOBODY}", self.base], check=True)

    def start(self, *arguments, stdin=subprocess.DEVNULL):
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.command(*arguments), cwd=self.base, env=self.env, **pipes)

    def finish(self, process, stdin=None):
        try:
            out, err = process.communicate(stdin, timeout=self.patience)
        finally:
            process.kill()
        return checked_outcome(process.returncode, out, err)

    def __call__(self, *arguments, stdin=b""):
        changes_python = self.program != Corral.program or any(name.startswith(("PYTHON", "LC_")) for name in self.env)
        if stdin or changes_python or not self.may_fork:
            return self.finish(self.start(*arguments, stdin=subprocess.PIPE), stdin)
        self._hand_files_over()
        argv = [*self.program, *self.flags, *map(str, arguments)]
        return checked_outcome(*run_forked(argv, self.base, self.env, (self.traits, self.reachable), self.patience))

    def play(self, *turns, flags=(), then=None, prompt="do the task", stdin=b""):
        self.service.play(*turns, then=then)
        return self(*flags, prompt, stdin=stdin)

    def results(self, *turns, flags=()):
        """Play these turns and then an answer; return what the tools told the model."""
        outcome = self.play(*turns, then=say(), flags=flags)
        assert outcome.code == 0, outcome.err
        return self.service.results

    def files(self, contents):
        return make_files(self.workspace, contents)

    def with_calculator(self, buggy=False):
        shutil.copytree(ROOT / "calculator", self.workspace, dirs_exist_ok=True, ignore=lambda *_: ["__pycache__"])
        if buggy:
            source = self.workspace / "pkg/calculator.py"
            source.write_text(source.read_text().replace(*BUG))
        return self


def make_files(root, contents):
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def picture(root):
    """Every path with its mode and content, to compare a tree with its earlier self."""
    found = {}
    for path in (path for path in [root, *root.rglob("*")] if "__pycache__" not in path.parts):
        mode = path.lstat().st_mode
        content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
        found[str(path.relative_to(root))] = (oct(mode), content)
    return found


def git(folder, *arguments, stdin=None):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "safe.directory=*"]
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(["git", *settings, *arguments], cwd=folder, env=env, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def commit_all(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", "start")


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def processes_with(marker):
    """The live processes whose command line holds a marker that the test made up."""
    return subprocess.run(["pgrep", "-f", marker], capture_output=True, text=True).stdout.split()


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is not here")
    return SHARED / name


def recorded(name):
    return Raw(int(name[:3]), json.loads(shared(f"responses/{name}.json").read_bytes()))


@cache
def can_unshare(*flags):
    return (
        bool(shutil.which("unshare"))
        and not subprocess.run(["unshare", *flags, "true"], capture_output=True).returncode
    )
