"""A small model's mended function, written in its reply and not in a call."""

import pytest

from corral.task.written_code import edits_in
from tests.support.marks import on_chat
from tests.support.script import say

SOURCE = "import os\n\n\ndef half(n):\n    return n / 3\n\n\ndef other():\n    pass\n"
MENDED = "def half(n):\n    return n / 2\n"
CHECK = ["--check", "python -c 'import a; assert a.half(2) == 1'"]


@on_chat
@pytest.mark.parametrize("form", ["```python\n{}```", '<file path="a.py">\n{}</file>'])
def test_it_replaces_that_function_alone_and_the_check_judges_it(corral, form):
    corral.files({"a.py": SOURCE.replace("\n", "\r\n")})

    run = corral.play(say("It divides by three.\n" + form.format(MENDED)), flags=CHECK)

    assert (run.code, run.out, len(corral.service.requests)) == (0, "It divides by three.\n", 1)
    assert (corral.workspace / "a.py").read_bytes().decode() == SOURCE.replace("3", "2").replace("\n", "\r\n")


@on_chat
@pytest.mark.parametrize("flags", [[], ["--check", "true"], [*CHECK, "--read-only"]])
def test_it_is_only_an_answer_unless_a_check_fails(corral, flags):
    corral.files({"a.py": SOURCE})

    corral.play(then=say(f"You could write:\n```\n{MENDED}```"), flags=flags)

    assert (corral.workspace / "a.py").read_text() == SOURCE


@pytest.mark.parametrize(
    ("code", "files"),
    [
        ("def half(n):\n    ...\n    return n / 2\n", {"a": SOURCE}),
        ("def half(n):\n    n += 1\n    # the rest of it stays\n", {"a": SOURCE}),
        ("    def half(n):\n        return 1\n", {"a": SOURCE}),
        ("def half(n):\n    return n / 3\n", {"a": SOURCE}),
        (MENDED, {"a": SOURCE, "b": SOURCE}),
    ],
)
def test_what_is_partial_or_ambiguous_or_the_same_is_no_edit(code, files):
    assert edits_in(f"```\n{code}```", files) == []
