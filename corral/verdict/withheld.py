"""Variables that the user has set, the tests name and the sandbox withholds. Without one, a test may skip itself."""

import os
import re
from contextlib import suppress

from corral.errors import Refusal
from corral.files.kinds import is_test, is_test_data
from corral.text.reading import read_bytes
from corral.verdict.check_command import TASK_FILES
from corral.verdict.runner_changes import RUNNER_FILES
from corral.verdict.rust_tests import rust_tests
from corral.workspace.workspace import Workspace

AS_A_VARIABLE = (b'"', b"'", b"$", b"${", b"env.")


def withheld_variables(workspace: Workspace, check: str) -> list[str]:
    names = workspace.shell.sandbox.withheld_variables()
    if not names:
        return []
    from ahocorasick_rs import BytesAhoCorasick

    search = BytesAhoCorasick([*map(os.fsencode, names)])
    found = set()
    for text in (os.fsencode(check), *(_test_code(workspace, name) for name in workspace.files_at_start)):
        for number, start, end in search.find_matches_as_indexes(text, overlapping=True) if text else ():
            if _is_a_variable(text, start, end):
                found.add(names[number])
    return sorted(found)


def _test_code(workspace: Workspace, name: str) -> bytes:
    is_for_tests = (is_test(name) or RUNNER_FILES.search(name) or name in TASK_FILES) and not is_test_data(name)
    if is_for_tests or name.endswith(".rs"):
        with suppress(OSError, Refusal):
            start = next(read_bytes(f"{workspace.root}/{name}"), b"")
            return start if is_for_tests else b"".join(rust_tests(start).values())
    return b""


def _is_a_variable(text: bytes, start: int, end: int) -> bool:
    """A name with no underscore, such as HOST, is also a plain word."""
    if re.search(rb"\w", text[max(start - 1, 0) : start] + text[end : end + 1]):
        return False
    return b"_" in text[start:end] or text.endswith(AS_A_VARIABLE, 0, start)
