"""Variables that the user has set, the tests name and the sandbox withholds. Without one, a test may skip itself."""

import os
import re
from collections.abc import Iterator

from corral.files.kinds import is_test, is_test_data
from corral.text.reading import first_bytes
from corral.verdict.check_command import TASK_FILES
from corral.verdict.runner_changes import RUNNER_FILES
from corral.verdict.rust_tests import rust_tests
from corral.workspace.workspace import Workspace

BEFORE_A_VARIABLE = (b'"', b"'", b"$", b"${", b"env.")


def withheld_variables(workspace: Workspace, check: str) -> list[str]:
    names = workspace.shell.sandbox.withheld_variables
    if not names:
        return []
    from ahocorasick_rs import BytesAhoCorasick

    search = BytesAhoCorasick([*map(os.fsencode, names)])
    found = set()
    for text in _test_code(workspace, check):
        for number, start, end in search.find_matches_as_indexes(text, overlapping=True):
            if _is_a_variable(text, start, end):
                found.add(names[number])
    return sorted(found)


def _test_code(workspace: Workspace, check: str) -> Iterator[bytes]:
    yield os.fsencode(check)
    for name in workspace.files_at_start:
        path = f"{workspace.root}/{name}"
        if (is_test(name) or RUNNER_FILES.search(name) or name in TASK_FILES) and not is_test_data(name):
            yield first_bytes(path)
        elif name.endswith(".rs"):
            yield from rust_tests(first_bytes(path)).values()


def _is_a_variable(text: bytes, start: int, end: int) -> bool:
    """A name with no underscore, such as HOST, is also a plain word."""
    if re.search(rb"\w", text[max(start - 1, 0) : start] + text[end : end + 1]):
        return False
    return b"_" in text[start:end] or text.endswith(BEFORE_A_VARIABLE, 0, start)
