import os
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import config
from call_function import call_function, coding_tools
from corral.engine.messages import Call
from corral.files.tree import remove_tree
from corral.journal.retention import prune
from corral.sandbox import sandbox, tools_in_sight
from corral.sandbox.policy import Grants
from corral.secrets.mask import Mask
from corral.task.past_runs import bring_back, take_back
from corral.workspace.opening import hold, open_workspace
from corral.workspace.workspace import Limits
from tests.support import wire
from tests.support.hosted import variables_for
from tests.support.loopback import Loopback
from tests.support.program import KEY, Corral, can_unshare, make_files

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """Many tests spend their time waiting."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture(scope="session", autouse=True)
def machine_is_looked_at_once():
    """In this process, for the runs that it makes itself. The real program probes each time."""
    probe = sandbox.Sandbox._working_candidate.func
    found = {}

    def working_candidate(self):
        key = (self.grants.sandboxed, str(sandbox.CANDIDATES))
        if key not in found:
            found[key] = probe(self)
        return found[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sandbox.Sandbox, "_working_candidate", property(working_candidate))
        patch.setattr(tools_in_sight, "system_files", cache(tools_in_sight.system_files))
        yield


@pytest.fixture
def base():
    """Shorter than tmp_path, because the path of a unix socket may not be long."""
    path = Path(tempfile.mkdtemp(prefix="ct-")).resolve()
    yield path
    remove_tree(path)


@pytest.fixture(autouse=True)
def apart_from_the_user(request, base, monkeypatch):
    """No test sees the user's keys, proxies, .env or records."""
    if "live" in request.path.parts:
        return
    ours = ("GOOGLE_", "GEMINI_", "OPENAI_", "ANTHROPIC_", "CORRAL_API", "WORKING_DIR")
    for name in list(os.environ):
        if name.upper().startswith(ours) or "PROXY" in name.upper():
            monkeypatch.delenv(name)
    if request.path.parent.name in ("engine", "providers", "library"):  # Each client would load the certificates.
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(base / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(base / "config"))
    monkeypatch.chdir(base)


@pytest.fixture
def service(request, monkeypatch):
    """Gemini, unless the test has one of the marks in support/marks.py."""
    with Loopback(getattr(request, "param", wire.Gemini)()) as server:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
        monkeypatch.setenv("GEMINI_API_KEY", KEY)
        for name, value in variables_for(server).items():
            monkeypatch.setenv(name, value)
        yield server
    assert server.refusals == []


@pytest.fixture
def corral(request, base, service):
    program = Corral(base, service)
    is_about_start_up = request.path.name == "test_main_job.py" or request.path.parent.name in ("docs", "live")
    program.may_fork = sys.platform == "linux" and not (is_about_start_up or os.environ.get("CORRAL_TEST_NO_FORK"))
    return program


@pytest.fixture(params=["full-root", "full-user", "basic-root", "basic-user"])
def confined(request, corral):
    """The program at each Linux level, as root and as an ordinary user. For guards, which rest on permissions."""
    return _confine(corral, *request.param.split("-"))


@pytest.fixture(params=["full", "basic"])
def sandboxed(request, corral):
    """The program at each Linux level, as whoever runs the tests. For what does not depend on the user."""
    return _confine(corral, request.param, "root" if os.geteuid() == 0 else "user")


def _confine(corral, level, who):
    is_root = sys.platform == "linux" and os.getuid() == 0
    if sys.platform != "linux" or (who == "root" and not is_root):
        pytest.skip("needs root on Linux")
    if (level == "full" and not can_unshare("-Urnmpf", "--mount-proc")) or (
        who == "user" and is_root and not can_unshare("-m")
    ):
        pytest.skip("namespaces do not work here")
    corral.traits = ["basic"] * (level == "basic") + ["user"] * (who == "user" and is_root)
    corral.level = level
    return corral


@pytest.fixture
def waits(monkeypatch):
    """The waits that the retry policy asks for, in place of waiting."""
    asked = []
    monkeypatch.setattr("corral.providers.retry.time", type("Clock", (), {"sleep": asked.append}))
    return asked


class Bench:
    """A workspace in this process, and its tools."""

    def __init__(self, root, held, **first_run):
        self.root, self._held = root, held
        root.mkdir(exist_ok=True)
        self._state = held.enter_context(hold(root, print))
        self._run = held.enter_context(ExitStack())
        self.new_run(**first_run)

    def redo(self, **options):
        return bring_back(self.workspace.journal, self.workspace.kinds, **options).ending.error

    def undo(self, **options):
        journal = self.workspace.journal
        return take_back(journal, self.workspace.kinds, range(len(journal.parts)), **options).ending.error

    def new_run(self, script_timeout=30, protected=(), check=None, **grants):
        self.notices = prune(self.workspace.journal) if hasattr(self, "workspace") else []
        self._run.close()
        timeouts = Limits(script_timeout, script_timeout, config.MAX_READ)
        opening = open_workspace(
            self._state, Grants(str(self.root), **grants), Mask([KEY]), timeouts, protected, check=check
        )
        self.workspace = self._run.enter_context(opening)
        self._tools = coding_tools(self.workspace)

    def files(self, contents):
        make_files(self.root, contents)
        self.workspace.files()

    def __call__(self, turn):
        (name, args), *_ = turn.calls
        result = call_function(self._tools, Call(name, args))
        return f"error: {result.content}" if result.failed else result.content


@pytest.fixture
def tools(base):
    with ExitStack() as held:
        yield Bench(base / "calculator", held)
