"""The shape of the source, and the program as it is installed."""

import ast
import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.support.program import ROOT, make_files
from tests.support.script import call, say, shell, together, write

MAY_IMPORT = {
    "agent": "",
    "workspace": "",
    "prompts": "",
    "config": "agent workspace",
    "functions": "config workspace",
    "call_function": "agent functions workspace",
    "task": "agent call_function config prompts workspace",
    "console": "agent prompts task workspace",
    "main": "config console task",
}


def sources(part):
    return list((ROOT / part).rglob("*.py")) or [ROOT / f"{part}.py"]


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from (name.partition(".")[0] for name in names)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_one_way(part):
    ours = {name for path in sources(part) for name in imported(path)} & {*MAY_IMPORT, "tests", "benchmarks"}

    assert ours - {part} == set(MAY_IMPORT[part].split())


def test_linux_only_modules_stay_in_the_files_that_only_linux_loads():
    linux_only = {"landlockpy", "pyseccomp", "termios", "fcntl", "resource"}
    users = {path.name for part in MAY_IMPORT for path in sources(part) if linux_only & set(imported(path))}

    assert users == {"landlock.py", "seccomp.py", "launcher.py"}


def test_set_to_work_on_its_own_source_it_runs_nothing_that_the_model_wrote(corral):
    own = corral.workspace
    for path in (path for part in MAY_IMPORT for path in sources(part)):
        make_files(own, {str(path.relative_to(ROOT)): path.read_bytes()})
    trap = f"open('{corral.base}/escaped', 'w')"
    late = "regex.py pyseccomp.py workspace/sandbox/launcher.py workspace/sandbox/seccomp.py"
    steps = [write("landlockpy.py", trap), shell(f'for f in {late}; do echo "{trap}" > $f; done')]
    corral.service.play(together(*steps, call("search_files", pattern="x^"), shell("echo fine")), say())

    subprocess.run([sys.executable, "main.py", "-C", ".", "go"], cwd=own, env=corral.env, check=True)

    assert corral.service.results[-1] == "Exit code 0\nfine" and not (corral.base / "escaped").exists()


def test_the_wheel_runs_the_main_job_beside_files_of_the_same_names(corral):
    from hatchling.builders.wheel import WheelBuilder

    wheel = next(WheelBuilder(str(ROOT)).build(directory=str(corral.base), versions=["standard"]))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed := corral.base / "installed")
    assert (installed / "agent/py.typed").exists() and not (installed / "tests").exists()
    make_files(corral.base, dict.fromkeys(["main.py", "config.py"], "raise SystemExit('theirs')"))
    corral.with_calculator().service.play(shell("python tests.py"), say())

    # -S keeps the checkout, which is installed as editable, off the path.
    path = {"PYTHONPATH": os.pathsep.join([str(installed), sysconfig.get_path("purelib")])}
    subprocess.run(
        [sys.executable, "-S", Path(sys.executable).with_name("corral"), "go"], env=corral.env | path, check=True
    )

    assert corral.service.results[0].endswith("OK")
