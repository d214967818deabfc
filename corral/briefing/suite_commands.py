"""How a project's tests seem to be run."""

import re
from collections.abc import Callable, Sequence
from posixpath import basename, dirname

PYTEST = "python -m pytest -q"
CLUES = (
    ("Makefile", r"(?m)^test\s*:", "make test"),
    ("tests/runtests.py", "", "python tests/runtests.py"),
    ("manage.py", "django", "python manage.py test"),
    ("pytest.ini", "", PYTEST),
    ("conftest.py", "", PYTEST),
    ("tests/conftest.py", "", PYTEST),
    ("pyproject.toml", "pytest", PYTEST),
    ("setup.cfg", "pytest", PYTEST),
    ("tox.ini", "pytest", PYTEST),
    ("package.json", r'"test"\s*:(?!.*no test specified)', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("tests.py", "__main__", "python tests.py"),
)
"""A file, a pattern that it must hold, and the command that this suggests."""


def guess_commands(names: Sequence[str], read: Callable[[str], str]) -> list[str]:
    present = set(names)
    commands = [command for name, pattern, command in CLUES if name in present and re.search(pattern, read(name))]
    if commands:
        return list(dict.fromkeys(commands))
    for name in names:
        if name.endswith(".py") and basename(name).startswith("test"):
            if "unittest" in read(name) and "pytest" not in read(name):
                return [f"python -m unittest discover -s {dirname(name) or '.'}"]
            return [PYTEST]
    return []
