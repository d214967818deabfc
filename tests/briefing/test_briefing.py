"""What the first message carries."""

import re

import pytest

from tests.support.marks import on_chat
from tests.support.program import commit_all, make_files
from tests.support.projects import BULK, WORDS, shop
from tests.support.script import edit, finish, read, say, together, write


def test_a_small_project_is_given_whole_and_counts_as_read(tools, brief, base):
    (base / "outside").write_text("hidden")
    tools.files({"a.py": "x = 1\n", "README.md": "Read me.", "logo.png": b"\0hidden" * 9999, ".gitignore": "*.log"})
    tools.files({".env": "hidden", "out.log": "hidden"})
    for name, target in {"to-outside": base / "outside", "to-ignored": "out.log", "to-secret": ".env"}.items():
        (tools.root / name).symlink_to(target)

    text = brief("see .env, out.log, logo.png, to-outside, to-ignored and to-secret")

    assert '<file path="a.py">\nx = 1\n</file>' in text
    assert "Read me." in text
    assert "\na.py 6\n" in text
    assert "hidden" not in text
    assert ".env" not in text
    assert "out.log" not in text
    assert tools(write("a.py", "")).startswith("Replaced")


def test_data_does_not_crowd_out_a_small_source(tools, brief):
    tools.files({"a.py": "x = 1\n", "data.csv": "1,2\n" * 9999})

    assert "x = 1" in brief()
    assert "1,2" not in brief()


@pytest.mark.parametrize(
    ("prompt", "given"),
    [
        ("fix app/one/util.py.", ["app/one/util.py"]),
        ("fix notes.txt", []),
        ("it's in unique.py, isn't it", ["app/unique.py"]),
        ("see two/util.py:3 and `my notes.txt`", ["app/two/util.py", "my notes.txt"]),
        ('File "/ci/build/app/one/util.py", line 2, in f\nFile "/x/site-packages/b/unique.py"', ["app/one/util.py"]),
        (r'File "C:\work\app\unique.py", line 1', ["app/unique.py"]),
        ("--- a/app/unique.py", ["app/unique.py"]),
        ("请解释conf/limits.yaml里的设置", ["conf/limits.yaml"]),
        ("请解释配置/限制.yaml里的设置", ["配置/限制.yaml"]),
        ("explain @conf/limits.yaml", ["conf/limits.yaml"]),
        ("what does Log at 9.41 AM.txt say?", ["Log at 9.41\u202fAM.txt"]),
        ("explain app/[locale]/(shop)/page.md", ["app/[locale]/(shop)/page.md"]),
    ],
)
def test_in_a_large_project_the_named_files_are_given(tools, brief, prompt, given):
    names = [
        "app/one/util.py",
        "app/two/util.py",
        "app/unique.py",
        "my notes.txt",
        "conf/limits.yaml",
        "配置/限制.yaml",
    ]
    names += ["Log at 9.41\u202fAM.txt", "app/[locale]/(shop)/page.md", "app/page.md"]
    tools.files(BULK | dict.fromkeys(names, "text"))

    text = brief(prompt)

    assert re.findall(r'<file path="(.*?)"', text)[: len(given) or None] == given
    assert "# bulk" not in text


def test_of_a_long_file_the_part_around_the_line_is_given_and_is_not_the_whole(tools, brief):
    tools.files({"long.py": "".join(f"line_{number} = 0\n" for number in range(1, 9000))})

    text = brief('File "long.py", line 5000, in f')

    assert "line_5000 " in text
    assert "line_10 " not in text
    assert 'rest="left out"' in text
    assert tools(write("long.py", "")).startswith("error")


def test_it_is_the_same_each_time_under_80_kb_and_says_what_it_left_out(tools, brief):
    names = [f"{'é' * 60}{number % 50}/{'ü' * 60}{number}.txt" for number in range(600)]
    tools.files(dict.fromkeys(names, "中文\n" * 1500))

    first, second = (brief(" ".join(names), "输出" * 30_000) for _ in range(2))

    assert first == second
    assert 30_000 < len(first.encode()) < 80_000
    assert "more files left out" in first
    assert "Left out for lack of room" in first


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"Makefile": "test:\n\tgo"}, "make test"),
        ({"pyproject.toml": "[tool.pytest]"}, "python -m pytest -q"),
        ({"package.json": '{"scripts": {"test": "x"}}'}, "npm test"),
        ({"tests/test_a.py": "import unittest"}, "python -m unittest discover -s tests"),
    ],
)
def test_it_says_how_the_tests_seem_to_be_run(tools, brief, files, command):
    tools.files(files)

    assert f"run with: {command}" in brief()


@pytest.mark.parametrize(
    ("suffix", "form"),
    [
        (".py", "def {}(cart):\n    return {}\n\n"),
        (".ts", "export function {}(cart: Cart) {{\n  return {}\n}}\n\n"),
        (".go", "func {}(cart Cart) int {{\n\treturn {}\n}}\n\n"),
        (".rs", "pub fn {}(cart: Cart) -> u8 {{\n    {}\n}}\n\n"),
        (".java", "  public int {}(Cart cart) {{\n    return {};\n  }}\n\n"),
        (".c", "int {}(struct cart *cart)\n{{\n  return {};\n}}\n\n"),
    ],
)
@pytest.mark.parametrize("task", ["applying a coupon twice crashes", "I get: the voucher has expired already"])
def test_the_code_that_a_task_is_about_is_shown_ready_to_edit(tools, brief, suffix, form, task):
    tools.files(shop(suffix, form))
    text = brief(task)

    assert re.search('<file path="(.*?)"', text)[1] == f"src/kappa_2{suffix}"
    assert "Apply a coupon." not in text
    assert form.format("applyCoupon", 'fail("the voucher has expired already")').rstrip() in text


def test_its_size_follows_the_evidence_and_the_window(tools, brief):
    tools.files(shop(".py", "def {}(cart):\n    return {}  # " + "padding " * 9 + "\n\n"))
    report = f"applyCoupon says that the voucher has expired already, after {' and '.join(WORDS)}"

    assert "<file" not in brief("run the tests")
    assert "def applyCoupon" in brief("make the tests pass", context="E  voucher has expired in applyCoupon()")
    text = brief(report)
    small = brief(report, window=8192)
    assert len(text.encode()) < 20_000
    assert 'tests/test_kappa_2.py"' in text
    assert len(small.encode()) < 9_500
    assert "def applyCoupon" in small
    for name, marked in re.findall(r'<file path="([^"]*)" rest="left out">\n(.*?)</file>', text, re.S):
        for first, last, shown in re.findall(r"\[lines (\d+)-(\d+)\]\n([^\[]*)", marked):
            assert shown == "".join((tools.root / name).read_text().splitlines(True)[int(first) - 1 : int(last)])


def test_the_map_of_a_large_project_shows_its_source_before_its_documents(tools, brief):
    tools.files(
        {
            f"{top}/{n}/{m}.{kind}": "x" * 99
            for top, kind in (("a_docs", "md"), ("z", "py"))
            for n in range(40)
            for m in range(20)
        }
    )

    text = brief()

    assert "\nz/39/ (20 files)\n" in text
    assert "\na_docs/ (800 files)\n" in text
    assert "a_docs/1" not in text


def test_of_a_long_log_the_part_that_failed_is_given(tools, brief):
    steps = "".join(f"\x1b[32mstep {number} went as it should\x1b[0m\n" for number in range(1000))
    tools.files(BULK | {"ci.log": f"{steps}ERROR: the heron is missing\n{steps}"})

    assert "\nERROR: the heron is missing\n" in brief("why did ci.log go red?")


def test_every_agents_md_that_applies_is_given_once(corral):
    long = "Top rule.\n" * 2200
    files = {"AGENTS.md": long, "app/CLAUDE.md": "App rule.", "app/deep/AGENTS.md": "Deep rule.", "app/deep/a.txt": "a"}
    top = make_files(
        corral.base / "top", files | {"other/AGENTS.md": "Other rule."} | {f"app/{n}": t for n, t in BULK.items()}
    )
    (top / "app/AGENTS.md").symlink_to("CLAUDE.md")
    commit_all(top)

    corral.play(together(edit("deep/a.txt", "a", "b"), finish()), read("deep/a.txt"), say(), flags=["-C", top / "app"])

    first = corral.service.requests[0].texts[0]
    edited, _, again = corral.service.results
    assert long in first
    assert first.index("Top rule") < first.index("App rule")
    assert "Deep rule" not in first
    assert "Deep rule" in edited
    assert again == "b"
    assert "Other rule" not in first


@on_chat
def test_a_small_local_models_first_request_is_no_larger_than_in_the_first_release(corral):
    """There it had 8,459 bytes."""
    corral.with_calculator().play(say(), prompt="what is this project?")

    assert corral.service.requests[0].size <= 8459


@pytest.mark.parametrize(
    ("prompt", "context", "line"), [("fix a.yaml:200", "error in a.yaml", 200), ("fix a.yaml:9000", "", 1)]
)
def test_the_named_line_is_shown_among_long_lines_and_else_the_start(tools, brief, prompt, context, line):
    tools.files({"a.yaml": "".join(f"key{number}: {'x' * 300}\n" for number in range(1, 400))})

    assert f"\nkey{line}: " in brief(prompt, context)
