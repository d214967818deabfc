"""What the first message carries."""

import pytest

from corral.briefing.briefing import Briefing
from tests.support.script import write

BULK = {f"lib/module{number}.py": f"# bulk {number}\n" * 200 for number in range(20)}


def brief(tools, prompt="go", notes=()):
    return Briefing(tools.workspace).write(prompt, notes)


def test_a_small_project_is_given_whole_and_counts_as_read(tools, base):
    (base / "outside").write_text("hidden")
    tools.files({"a.py": "x = 1\n", "README.md": "Read me.", "logo.png": b"\0hidden" * 9999, ".gitignore": "*.log"})
    tools.files({".env": "hidden", "out.log": "hidden"})
    for name, target in {"to-outside": base / "outside", "to-ignored": "out.log", "to-secret": ".env"}.items():
        (tools.root / name).symlink_to(target)

    text = brief(tools, "see .env, out.log, logo.png, to-outside, to-ignored and to-secret")

    assert '<file path="a.py">\nx = 1\n</file>' in text and "Read me." in text and "\na.py 6\n" in text
    assert "hidden" not in text and ".env" not in text and "out.log" not in text
    assert tools(write("a.py", "")).startswith("Replaced")


def test_data_does_not_crowd_out_a_small_source(tools):
    tools.files({"a.py": "x = 1\n", "data.csv": "1,2\n" * 9999})

    assert "x = 1" in brief(tools) and "1,2" not in brief(tools)


@pytest.mark.parametrize(
    ("prompt", "given"),
    [
        ("fix app/one/util.py.", ["app/one/util.py"]),
        ("fix util.py", []),
        ("it's in unique.py, isn't it", ["app/unique.py"]),
        ("see two/util.py:3 and `my notes.txt`", ["app/two/util.py", "my notes.txt"]),
        ('File "/ci/build/app/one/util.py", line 2, in f\nFile "/x/site-packages/b/unique.py"', ["app/one/util.py"]),
        (r'File "C:\work\app\unique.py", line 1', ["app/unique.py"]),
        ("--- a/app/unique.py", ["app/unique.py"]),
    ],
)
def test_in_a_large_project_the_named_files_are_given(tools, prompt, given):
    names = ["app/one/util.py", "app/two/util.py", "app/unique.py", "my notes.txt"]
    tools.files(BULK | dict.fromkeys(names, "text") | {"AGENTS.md": "House rules."})

    text = brief(tools, prompt)

    assert [name for name in names if f'<file path="{name}">' in text] == given
    assert "House rules." in text and "# bulk" not in text


def test_of_a_long_file_the_part_around_the_line_is_given_and_is_not_the_whole(tools):
    tools.files({"long.py": "".join(f"line_{number} = 0\n" for number in range(1, 9000))})

    text = brief(tools, 'File "long.py", line 5000, in f')

    assert "line_5000 " in text and "line_10 " not in text and 'rest="left out"' in text
    assert tools(write("long.py", "")).startswith("error")


def test_it_is_the_same_each_time_under_48_kb_and_says_what_it_left_out(tools):
    names = [f"{'é' * 60}{number % 50}/{'ü' * 60}{number}.py" for number in range(600)]
    tools.files(dict.fromkeys(names, "中文\n" * 1500) | {"AGENTS.md": "规则\n" * 20_000})

    first, second = (brief(tools, " ".join(names), ["输出" * 30_000]) for _ in range(2))

    assert first == second and 30_000 < len(first.encode()) < 48_000
    assert "more files left out" in first and "Left out for lack of room" in first


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"Makefile": "test:\n\tgo"}, "make test"),
        ({"pyproject.toml": "[tool.pytest]"}, "python -m pytest -q"),
        ({"package.json": '{"scripts": {"test": "x"}}'}, "npm test"),
        ({"tests/test_a.py": "import unittest"}, "python -m unittest discover -s tests"),
    ],
)
def test_it_says_how_the_tests_seem_to_be_run(tools, files, command):
    tools.files(files)

    assert f"run with: {command}" in brief(tools)
