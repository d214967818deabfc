"""Which AGENTS.md is given to the model."""

import os

import pytest

from corral.briefing.instructions import Instructions
from tests.support.program import commit_all, git, make_files


def at_start(tools):
    tools.workspace.files()
    return "".join(Instructions(tools.workspace).at_start())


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

    given = Instructions(tools.workspace).for_files(["node_modules/left/index.js", "lib/a.js"])

    assert given == ['<instructions path="lib/AGENTS.md">\nOur rule.</instructions>']


@pytest.mark.parametrize("name", ["CLAUDE.md", "GEMINI.md"])
def test_another_agents_file_is_sent_where_there_is_no_agents_md(tools, name):
    tools.files({name: "Use tabs."})
    assert "Use tabs." in at_start(tools)

    tools.files({"AGENTS.md": "Use spaces."})
    assert "Use tabs." not in at_start(tools)


def test_imports_are_followed_once_each(tools):
    tools.files({"AGENTS.md": "@docs/house.md", "docs/house.md": "Use tabs. See @more.txt.", "docs/not.md": "Never."})
    tools.files({"docs/more.txt": "Be brief. @../AGENTS.md @house.md `@not.md` me@not.md"})

    text = at_start(tools)

    assert text.count("Use tabs.") == 1
    assert "Be brief." in text
    assert "Never." not in text


@pytest.mark.parametrize("target", ["../outside.md", "private/notes.md", ".ssh/notes.txt", "settings.py", "link.md"])
def test_an_import_of_anything_else_is_not(tools, target):
    private = dict.fromkeys(["../outside.md", "private/notes.md", ".ssh/notes.txt", "settings.py"], "private words")
    tools.files(private | {"AGENTS.md": f"@{target}", ".gitignore": "private/"})
    (tools.root / "link.md").symlink_to("private/notes.md")

    assert "private words" not in at_start(tools)


def test_an_import_above_the_workspace_is_sent_unless_it_is_ignored(tools, base):
    make_files(base, {"AGENTS.md": "@a.md @b.md", "a.md": "Use tabs.", "b.md": "private words", ".gitignore": "b.md"})
    git(base, "init", "-q")

    assert "Use tabs." in at_start(tools)
    assert "private words" not in at_start(tools)


def test_an_import_above_the_workspace_is_not_a_hard_link_to_a_secret(tools, base):
    git(make_files(base, {"AGENTS.md": "@a.md", ".env": "private words"}), "init", "-q")
    os.link(base / ".env", base / "a.md")

    assert "private words" not in at_start(tools)
