"""What a review, a rename or an upgrade is shown."""

import subprocess

import pytest

from tests.support.program import commit_all, git, make_files
from tests.support.projects import BULK
from tests.support.script import say

KEY = "-----BEGIN PRIVATE KEY-----\nshortsecret\n-----END PRIVATE KEY-----\n"


def on_a_branch(root, committed):
    commit_all(root)
    git(root, "branch", "-M", "main")
    git(root, "checkout", "-qb", "feature")
    git(make_files(root, committed), "add", "-A")
    git(root, "commit", "-qm", "Raise the limit")


def test_a_review_is_shown_the_branch_its_diff_and_what_is_not_committed(tools, brief):
    tools.files(BULK | {"a.py": "LIMIT = 1\n", "b.py": "old = 1\n", "gone.py": "x\n", "same.py": "x\n"})
    on_a_branch(tools.root, {"a.py": "LIMIT = 2\n"})
    tools.files({"b.py": "new = 1\n", "c.py": "fresh = 1\n", "same.py": "x\n"})
    (tools.root / "gone.py").unlink()

    text = brief("Review my changes")

    assert "# Changes on the branch feature\n" in text
    assert "\n- Raise the limit\n" in text
    assert "Not committed: b.py, gone.py, c.py\n" in text
    assert "=== a.py (+1 -1)\n@@ -1,1 +1,1 @@\n-LIMIT = 1\n+LIMIT = 2\n" in text
    assert "-old = 1\n+new = 1" in text
    assert "+fresh = 1" in text
    assert "=== gone.py (+0 -1) deleted" in text
    assert "=== same.py" not in text


def test_with_no_changes_or_no_commit_nothing_of_git_is_shown(tools, brief):
    tools.files(BULK)
    git(tools.root, "init", "-q")
    assert "# Changes" not in brief()

    commit_all(tools.root)
    assert "# Changes" not in brief()


def test_the_diff_covers_the_workspace_alone(corral):
    top = make_files(corral.base / "top", {"app/a.py": "one\n", "other/b.py": "theirs\n"})
    on_a_branch(top, {"app/a.py": "two\n", "other/b.py": "not ours\n"})
    make_files(top, {"other/c.py": "not ours\n"})

    corral.play(say(), flags=["-C", top / "app", "--dry-run"])

    first = corral.service.requests[0].texts[0]
    assert "=== a.py (+1 -1)\n@@ -1,1 +1,1 @@\n-one\n+two" in first
    assert "not ours" not in first
    assert "other/" not in first


def test_the_diff_runs_no_driver_of_the_projects(tools, brief, base):
    tools.files({"a.py": "one\n", ".gitattributes": "*.py diff=x filter=x\n"})
    on_a_branch(tools.root, {"a.py": "two\n"})
    tools.files({"a.py": "six\n"})
    for setting in ("diff.external", "diff.x.command", "diff.x.textconv", "filter.x.clean", "core.fsmonitor"):
        git(tools.root, "config", setting, f"touch {base}/ran; cat")

    assert "-one\n+six" in brief("Review my changes")
    assert not (base / "ran").exists()


@pytest.mark.parametrize("change", ["deleted", "edited", "emptied"])
@pytest.mark.parametrize(
    ("name", "content"), [(".env", "A=shortsecret\n"), (".npmrc", "_authToken=shortsecret\n"), ("tls.pem", KEY)]
)
def test_a_secret_file_is_given_by_name_only(tools, brief, name, content, change):
    tools.files({name: content, "a.py": ""})
    on_a_branch(tools.root, {"a.py": "x\n"})
    tools.files({name: content + "# visible\n" if change == "edited" else "\n"})
    if change == "deleted":
        (tools.root / name).unlink()

    text = brief("Review my changes")

    assert f"=== {name} (" in text
    assert "shortsecret" not in text
    assert "visible" not in text


def test_a_large_diff_is_cut_and_names_every_file(tools, brief):
    tools.files(BULK)
    on_a_branch(tools.root, dict.fromkeys(BULK, "a line that is new\n" * 5000))

    text = brief("Review my changes")

    assert len(text.encode()) < 80_000
    assert [name for name in BULK if f"=== {name}" not in text] == []
    assert "more lines left out" in text


@pytest.mark.parametrize("prompt", ["Rename `cell_width`", "rename cell_width to span", "把cell_width改名为span"])
def test_a_rename_is_shown_every_use(tools, brief, prompt):
    users = {f"app/part{number}.py": f"x = 1\nprint(cell_width + {number})\n" for number in range(60)}
    others = {"docs/guide.md": "Set cell_width.\n", "app/other.py": "max_cell_width = 1\n", ".env": "cell_width=1\n"}
    tools.files(BULK | users | others)

    text = brief(prompt)

    assert [name for number, name in enumerate(users) if f"{name}:2: print(cell_width + {number})" not in text] == []
    assert "docs/guide.md:1: Set cell_width." in text
    assert "app/other.py:1:" not in text
    assert ".env" not in text


def test_too_many_uses_are_counted_by_file(tools, brief):
    tools.files({f"app/part{number}.py": "print(cell_width)\n" * 50 for number in range(60)})

    assert "# 3,000 lines in 60 files have cell_width" in brief("Rename `cell_width`")


@pytest.mark.parametrize(
    ("manifest", "content"),
    [
        ("pyproject.toml", '[project]\nname = "shop"\ndependencies = ["click", "Tabulate>=0.8"]\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntabulate = "^0.8"\n'),
        ("requirements/base.txt", "click\ntabulate==0.8\n"),
        ("web/package.json", '{"name": "shop", "dependencies": {"@acme/tabulate": "^1.0.0"}}'),
        ("Cargo.toml", '[dependencies]\ntabulate = { version = "1" }\n'),
        ("go.mod", "module shop\n\nrequire github.com/acme/tabulate/v2 v2.1.0\n"),
        ("Gemfile", "gem 'tabulate', '~> 1'\n"),
        ("pom.xml", "<dependency>\n<groupId>a</groupId>\n<artifactId>tabulate</artifactId></dependency>"),
        ("build.gradle.kts", 'implementation("org.acme:tabulate:1.0")\n'),
    ],
)
def test_an_upgrade_is_shown_the_manifest(tools, brief, manifest, content):
    tools.files(BULK | {manifest: content})

    assert f'<file path="{manifest}">\n{content}' in brief("Upgrade tabulate.")
    assert f'<file path="{manifest}"' not in brief("What is the name and version of the shop?")


def test_an_upgrade_is_shown_where_the_dependency_is_used(tools, brief):
    tools.files(BULK | {"requirements.txt": "tabulate==0.8\n", "docs/report.md": "import tabulate\n"})

    assert "docs/report.md:1: import tabulate" in brief("Upgrade tabulate")


def test_a_dependency_whose_name_is_a_word_is_shown_only_where_it_is_imported(tools, brief):
    manifest = '{"dependencies": {"send": "^1", "@babel/parser": "^7"}}'
    code = "require('send')\nrequire('@babel/parser')\n"
    tools.files(BULK | {"package.json": manifest, "History.md": "We send more.\n", "a.js": code})

    text = brief("Upgrade send and @babel/parser")

    assert "a.js:1: require('send')\na.js:2: require('@babel/parser')" in text
    assert "History.md:1" not in text


def test_a_member_is_found_by_its_last_name_even_inside_chinese(tools, brief):
    tools.files(BULK | {"a.py": "class Context:\n    def invoke(self): ...\n", "notes.md": "调用invoke函数\n"})

    assert "notes.md:1: 调用invoke函数" in brief("Rename `Context.invoke`")


@pytest.mark.parametrize("move", [["git", "mv"], ["mv"]])
def test_a_secret_that_is_renamed_stays_secret(tools, brief, move):
    tools.files({".env": "DB_PASSWORD=zqhunter2horse\n"})
    commit_all(tools.root)
    subprocess.run([*move, ".env", "settings.old"], cwd=tools.root, check=True)

    assert "zqhunter2horse" not in brief("Review my changes")


@pytest.mark.parametrize("is_link_kept", [True, False])
def test_the_old_text_behind_a_link_with_a_secret_name_is_not_sent(corral, is_link_kept):
    corral.files({"prod.conf": "DB_PASSWORD=zqhunter2horse\n"})
    (corral.workspace / ".env").symlink_to("prod.conf")
    commit_all(corral.workspace)
    corral.files({"prod.conf": "DB_PASSWORD=another\n"})
    if not is_link_kept:
        (corral.workspace / ".env").unlink()

    corral.play(say(), flags=["--dry-run"])

    first = corral.service.requests[0].texts[0]
    assert "=== prod.conf (+1 -1) not shown" in first
    assert "zqhunter2horse" not in first


def test_a_submodules_files_are_no_changes(tools, brief):
    commit_all(make_files(tools.root / "sub", {"theirs.py": "x\n"}))
    commit_all(make_files(tools.root, BULK))

    assert "# Changes" not in brief()


def test_a_rename_another_encoding_and_a_pointer_give_no_false_diff(tools, brief):
    pointer = "version https://git-lfs.github.com/spec/v1\n"
    tools.files(BULK | {"old.py": "kept\n" * 9, "wide.txt": "one\n".encode("utf-16"), "data.csv": pointer})
    commit_all(tools.root)
    git(tools.root, "mv", "old.py", "new.py")
    tools.files({"wide.txt": "two\n".encode("utf-16"), "data.csv": "1,2\n"})

    text = brief("Review my changes")

    assert "=== new.py (+0 -0, was old.py) the same text" in text
    assert "\n-one\n+two" in text
    assert "=== data.csv (+1 -1) not shown" in text


def test_a_new_file_of_a_small_project_is_shown_once(tools, brief):
    commit_all(make_files(tools.root, {"a.py": ""}))
    tools.files({"b.py": "fresh = 1\n"})

    text = brief("Review my changes")

    assert "=== b.py (new)" in text
    assert text.count("fresh = 1") == 1


def test_of_a_long_prompt_only_the_first_line_asks_for_uses(tools, brief):
    tools.files(BULK | {"notes.md": "cell_width\nrow_height\n"})

    text = brief(f"Rename cell_width\n\nLeave row_height alone. {'Take care. ' * 50}")

    assert "notes.md:1: cell_width" in text
    assert "notes.md:2" not in text
