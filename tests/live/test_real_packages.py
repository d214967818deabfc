"""Three real test suites give the same results inside the sandbox as outside. Opt-in, as it downloads them."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from benchmarks.trees import source_distribution
from tests.support.script import shell

PACKAGES = {"click": "8.2.1", "jinja2": "3.1.6", "more-itertools": "10.7.0"}
# Click's pager test races with its own child, and on a busy machine fails with no sandbox too.
SUITE = "python -m pytest -q tests --junitxml=report.xml -k 'not echo_via_pager'"
pytestmark = pytest.mark.skipif(not os.environ.get("CORRAL_TEST_PACKAGES"), reason="opt-in: set CORRAL_TEST_PACKAGES=1")


def outcomes(project):
    cases = ElementTree.parse(project / "report.xml").iter("testcase")
    found = [(case.get("classname"), case.get("name"), [child.tag for child in case]) for case in cases]
    (project / "report.xml").unlink()
    return found


@pytest.mark.parametrize("name", PACKAGES)
def test_a_real_suite(confined, name):
    project = source_distribution(name, PACKAGES[name], confined.base)
    subprocess.run(["uv", "venv", "-q", "-p", sys.executable], cwd=project, check=True)
    install = ["uv", "pip", "install", "-q", "--link-mode=copy", "-p", ".venv", "-e", ".", "pytest<9", "trio"]
    subprocess.run(install, cwd=project, check=True)
    path = f"{project}/.venv/bin:{confined.env['PATH']}"
    subprocess.run(SUITE, shell=True, cwd=project, env=confined.env | {"PATH": path}, capture_output=True)
    outside = outcomes(project)

    (result,) = confined.results(shell(SUITE), flags=["-C", project, "--script-timeout", "110"])

    print(name, confined.traits, result.splitlines()[-1])
    assert outcomes(project) == outside
    assert sum(not marks for *_, marks in outside) > 500
