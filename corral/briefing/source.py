"""Which files are the project's own source, as against its tests, documents and copies of other people's code."""

import re

from corral.files.kinds import is_test

CODE = re.compile(
    r"\.(pyx?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|[ch](pp|xx)?|cc|hh|cs|rb|php|swift|mm?|lua|sh|exs?|dart|zig)\Z"
)
NOT_THE_SOURCE = re.compile(
    r"^(docs?|examples?|samples?|bench(es|marks?)?|\w+_bench|demos?|fixtures|\.\w+)/"
    r"|(^|/)(_?vendor(ed)?|third[_-]?party|dist|__mocks__)/|[.-]min\.js\Z|\.pb\.go\Z|_pb2\.py\Z"
)


def is_source(name: str) -> bool:
    return bool(CODE.search(name)) and not NOT_THE_SOURCE.search(name) and not is_test(name)
