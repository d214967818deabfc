"""Corral runs git outside the sandbox, so nothing in the workspace may decide what that runs."""

import os

import pytest

from corral.files.repository import find_repository
from tests.support.program import commit_all, make_files


@pytest.mark.parametrize("entry", ["{base}/project/bin", "{base}/link", "project/bin"])
def test_a_git_inside_the_workspace_is_never_run_though_it_is_on_the_path(base, monkeypatch, entry):
    root = make_files(base / "project", {"a.py": ""})
    commit_all(root)
    make_files(root, {"bin/git": f"#!/bin/sh\ntouch {base}/was-run\n"})
    (root / "bin/git").chmod(0o755)
    (base / "link").symlink_to(root / "bin")
    monkeypatch.setenv("PATH", entry.format(base=base), prepend=os.pathsep)

    tracked = find_repository(root).tracked

    assert not (base / "was-run").exists()
    assert tracked == {"a.py"}
