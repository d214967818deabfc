"""Most benchmarks are too slow for a test, but none may be left behind when the source moves."""

import importlib
import sys

import pytest

from tests.support.program import ROOT


@pytest.mark.skipif(sys.platform == "win32", reason="the timings need POSIX")
@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "benchmarks").glob("[a-z]*.py")))
def test_it_imports(name):
    importlib.import_module(f"benchmarks.{name}")
