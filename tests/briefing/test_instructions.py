"""Which AGENTS.md is given to the model."""

import os

import pytest

from corral.briefing.instructions import Instructions
from tests.support.program import commit_all, make_files


def at_start(tools):
    tools.workspace.files()
    return "".join(Instructions(tools.workspace, tools.root).at_start())


def test_a_link_to_another_agents_instructions_is_followed(tools):
    tools.files({"CLAUDE.md": "Use tabs."})
    (tools.root / "AGENTS.md").symlink_to("CLAUDE.md")

    assert "Use tabs." in at_start(tools)


@pytest.mark.parametrize("target", [".env", ".git/description", "settings.py", "../outside.md"])
def test_a_link_to_anything_else_is_not(tools, target):
    tools.files({target: "private words"})
    (tools.root / "AGENTS.md").symlink_to(target)

    assert at_start(tools) == ""


def test_a_hard_link_to_a_secret_is_not_sent(tools):
    tools.files({".env": "private words"})
    os.link(tools.root / ".env", tools.root / "AGENTS.md")

    assert at_start(tools) == ""


def test_one_above_the_workspace_is_not_followed_to_a_secret_there(tools, base):
    commit_all(make_files(base, {"README.md": ""}))
    make_files(base, {".env": "private words"})
    (base / "AGENTS.md").symlink_to(".env")

    assert at_start(tools) == ""


def test_that_of_an_installed_package_is_not_given(tools):
    tools.files({"node_modules/left/AGENTS.md": "Their rule.", "lib/AGENTS.md": "Our rule."})

    given = Instructions(tools.workspace, tools.root).for_files(["node_modules/left/index.js", "lib/a.js"])

    assert given == ['<instructions path="lib/AGENTS.md">\nOur rule.</instructions>']
