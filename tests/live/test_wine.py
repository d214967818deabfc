"""The Windows build of Python, under Wine. It shows that Corral starts there, and is no run on Windows itself.

Opt-in. CORRAL_TEST_WINE names a folder made like this:

    micromamba create -p FOLDER --platform win-64 -c conda-forge python=3.12
    uv pip install --target FOLDER/Lib/site-packages --python-platform windows --python-version 3.12 -r pyproject.toml

For Wine 8, delete DLLs/_wmi.pyd. Add a bcryptprimitives.dll that forwards ProcessPrng to advapi32.SystemFunction036.
"""

import os
import subprocess

import pytest

from tests.support.program import ROOT, picture
from tests.support.script import edit, read, say, shell, together, write

FOLDER = os.environ.get("CORRAL_TEST_WINE")
pytestmark = pytest.mark.skipif(not FOLDER, reason="opt-in: set CORRAL_TEST_WINE")


@pytest.fixture
def windows(corral):
    corral.env |= {"WINEPREFIX": f"{corral.base}/wine", "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    subprocess.run(["wine", "winecfg", "-v", "win10"], env=corral.env, check=True, stderr=subprocess.DEVNULL)
    corral.command = lambda *arguments: ["wine", f"{FOLDER}/python.exe", str(ROOT / "main.py"), *arguments]
    yield corral
    subprocess.run(["wineserver", "-k"], env=corral.env)


def test_the_file_tools_commands_and_undo(windows):
    before = picture(windows.files({"a.txt": "one\r\n", "src/b.txt": "b"}))
    files = together(edit("a.txt", "one", "two"), write("run.bat", "echo hi\n"), read("src\\b.txt"))
    steps = [files, write("a?b.txt", "x"), shell("echo three> c.txt && del src\\b.txt"), say()]

    run = windows.play(*steps, flags=["--no-sandbox"])

    assert run.code == 0, run.err
    assert "\\u" not in run.err
    assert "cmd.exe" in windows.service.requests[0].texts[0]
    assert [result.startswith("error") for result in windows.service.results] == [False, False, False, True, False]
    assert (windows.workspace / "a.txt").read_bytes() == b"two\r\n"
    assert not (windows.workspace / "src/b.txt").exists()
    patch = windows("--diff").out
    assert "+three" in patch
    assert "100755" not in patch
    assert windows("--undo").code == 0
    assert picture(windows.workspace) == before
    assert "--no-sandbox" in windows.results(shell("echo hi"))[0]
