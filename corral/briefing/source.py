"""Which files are the project's own source, as against its tests, documents and copies of other people's code."""

import re

from corral.files.kinds import is_test, is_test_data

CODE = re.compile(
    r"\.(pyx?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|[ch](pp|xx)?|cc|hh|cs|rb|php|swift|mm?|lua|sh|exs?|dart|zig"
    r"|[ly]|tcl|bats|t|test)\Z"
)
NOT_THE_SOURCE = re.compile(
    r"^(docs?|examples?|samples?|bench(es|marks?)?|\w+_bench|demos?|fixtures|\.\w+)/"
    r"|(^|/)(_?vendor(ed)?|third[_-]?party|dist|__mocks__)/|[.-]min\.js\Z|\.pb\.go\Z|_pb2\.py\Z"
)
DECLARATIONS = re.compile(r"\.d\.[cm]?ts\Z")
BANNER = re.compile(
    rb"(?m)^[ \t]*+(?:#|//|/?\*|--|\"\"\"|<!--).*"
    rb"(?:do not (?:edit|modify)|@generated|auto-?generated|automatically generated|generated automatically)"
)


def is_source(name: str) -> bool:
    return _is_own_code(name) and not is_test(name)


def holds_tests(name: str) -> bool:
    return is_test(name) and _is_own_code(name) and not is_test_data(name)


def is_derived(name: str, data: bytes) -> bool:
    """Generated from other source, or declaring its types."""
    start = data[:1500].lower()
    may_have_banner = b"generated" in start or b"do not" in start  # Quicker than the pattern.
    return bool(DECLARATIONS.search(name) or (may_have_banner and BANNER.search(start)))


def _is_own_code(name: str) -> bool:
    return bool(CODE.search(name)) and not NOT_THE_SOURCE.search(name)
