"""Ordinary development works inside the sandbox."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.program import commit_all, git, make_files, picture
from tests.support.script import call, shell, together

STANDARD_LIBRARY = """
import asyncio, multiprocessing, os, sqlite3, ssl, subprocess, tempfile, getpass

def test_it(tmp_path):
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
    asyncio.run(asyncio.sleep(0))
    sqlite3.connect(tmp_path / "db").execute("create table t (a)")
    ssl.create_default_context()
    getpass.getuser()
    with tempfile.NamedTemporaryFile() as file, open("/dev/stdout", "w"):
        subprocess.run(["cat", file.name], check=True)
"""
SHARED_MEMORY = """
import ctypes, os
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p
segment = libc.shmget(1234, 4096, 0o3600)
if not os.fork():
    ctypes.memmove(libc.shmat(libc.shmget(1234, 0, 0), None, 0), b"from the child", 14)
    os._exit(0)
os.wait()
print(ctypes.string_at(libc.shmat(segment, None, 0)))
libc.shmctl(segment, 0, None)
print(libc.shmget(1234, 0, 0))
"""
INTERVAL_TIMER = """
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
for number in range(1000):
    os.close(os.open(f"file{number}", os.O_RDWR | os.O_CREAT | os.O_EXCL))
signal.setitimer(signal.ITIMER_REAL, 0)
"""


def needs(corral, program):
    if not (found := shutil.which(program)):
        pytest.skip(f"{program} is not installed")
    if "user" in corral.traits and not found.startswith(("/usr/", "/bin/")):
        pytest.skip(f"{program} is installed for root alone")
    corral.env["PATH"] += os.pathsep + os.path.dirname(found)


def test_pytest_and_the_standard_library_leave_only_their_caches(confined):
    before = picture(confined.files({"test_it.py": STANDARD_LIBRARY, ".env": "A=b"}))

    (result,) = confined.results(shell("pytest -q -s"))

    assert result.startswith("Exit code 0")
    assert "1 passed" in result
    assert {name for name in picture(confined.workspace) if "cache" not in name} == before.keys()
    assert "changed nothing" in confined("--undo").err
    assert any(confined.workspace.glob("__pycache__/*.pyc"))


def test_make(sandboxed):
    needs(sandboxed, "make")
    sandboxed.with_calculator().files({"Makefile": "test:\n\tpython tests.py\n"})

    assert sandboxed.results(shell("make test"))[0].endswith("OK")


def test_node(confined):
    needs(confined, "node")
    confined.files({"node_modules/six/index.js": "module.exports = 6"})

    assert confined.results(shell("node -p 'require(\"six\") * 7'")) == ["Exit code 0\n42"]


def test_a_pyenv_shim(sandboxed):
    needs(sandboxed, "pyenv")
    root = subprocess.run(["pyenv", "root"], capture_output=True, text=True).stdout.strip()
    sandboxed.env["PATH"] = f"{root}/shims:{sandboxed.env['PATH']}"

    assert sandboxed.results(shell("which python3; python3 -c 'print(42)'")) == [
        f"Exit code 0\n{root}/shims/python3\n42"
    ]


def with_venv(corral):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", corral.workspace / ".venv"], check=True)
    return next(corral.workspace.glob(".venv/lib/*/site-packages"))


def test_the_workspace_venv_is_used(sandboxed):
    make_files(with_venv(sandboxed), {"only_here.py": "print('from the venv')"})
    sandboxed.files({"a.py": "import only_here"})

    results = sandboxed.results(together(call("run_python_file", file_path="a.py"), shell("python a.py")))

    assert results == ["Exit code 0\nfrom the venv"] * 2


def test_uv_run_in_a_synced_project(confined):
    uv = os.environ.get("UV") or pytest.skip("not run through uv")
    (confined.base / "bin").mkdir()
    shutil.copy(uv, confined.base / "bin")
    confined.env["PATH"] += f":{confined.base}/bin"
    make_files(with_venv(confined), {"ours.pth": str(Path(pytest.__file__).parent.parent)})
    confined.files({"pyproject.toml": '[project]\nname = "a"\nversion = "1"', "test_a.py": "def test(): assert 1"})

    assert "1 passed" in confined.results(shell("uv run pytest -q"))[0]


def test_a_rewritten_venv_link_opens_nothing(confined):
    with_venv(confined)
    make_files(confined.home, {"bin/python": "", "lib/diary": "private"})
    (confined.workspace / ".venv/bin/python").unlink()
    (confined.workspace / ".venv/bin/python").symlink_to(confined.home / "bin/python")

    assert "private" not in confined.results(shell(f"cat {confined.home}/lib/diary"))[0]


@pytest.mark.parametrize("layout", ["top", "subfolder", "worktree"])
def test_git_status_and_diff(confined, layout):
    top = confined.base / "repository"
    commit_all(make_files(top, {"app/a.txt": "old\n", "other/b.txt": "beside\n", ".gitignore": "*.log\n"}))
    if layout == "worktree":
        git(top, "worktree", "add", "-q", str(top := confined.base / "tree"))
    workspace, a = (top / "app", "a.txt") if layout == "subfolder" else (top, "app/a.txt")

    status, diff = confined.results(
        shell(f"echo new > {a}; touch {a}.new {a}.log; git status --short"), shell("git diff"), flags=["-C", workspace]
    )

    assert status == f"Exit code 0\n M {a}\n?? {a}.new"
    assert diff.endswith("-old\n+new")
    assert "beside" not in diff


def test_a_program_can_have_a_terminal_of_its_own(confined):
    script = "test -t 0 && stty size && echo through > /dev/tty && echo too > /dev/stderr"
    code = f"import pty; pty.spawn(['sh', '-c', '{script}'])"

    assert confined.results(shell(f'python -c "{code}"')) == ["Exit code 0\n0 0\nthrough\ntoo"]


def test_processes_can_share_memory_by_key(confined):
    confined.files({"share.py": SHARED_MEMORY})

    assert confined.results(shell("python share.py")) == ["Exit code 0\nb'from the child'\n-1"]


def test_a_signal_never_makes_a_call_happen_twice(sandboxed):
    """With a secret beside them, new files are made by the supervisor."""
    sandboxed.files({"timer.py": INTERVAL_TIMER, ".env": "TOKEN=a-real-token-123"})

    assert sandboxed.results(shell("python timer.py")) == ["Exit code 0\n(no output)"]


@pytest.mark.parametrize("name", ["it's [é]\n$x", "caf\udce9"], ids=["punctuation", "latin-1"])
def test_odd_names_are_ordinary(sandboxed, name):
    root = make_files(sandboxed.base / name, {"f": "x\n", f"sub/{name}": ""})
    commit_all(root)
    make_files(root, {"a b/.env": "A=secret"})
    (sandboxed.base / "link").symlink_to(root)
    before = picture(root)

    (result,) = sandboxed.results(shell("rev 'a b/.env'; echo y >> f; rm sub/*; git status -s"), flags=["-C", "link"])

    assert "terces" not in result
    assert " M f\n" in result
    assert sandboxed("-C", root, "--undo").code == 0
    assert picture(root) == before
