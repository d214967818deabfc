"""How a project's tests seem to be run."""

import re
from collections.abc import Callable, Sequence

SIGNS = (
    ("Makefile", r"(?m)^test\s*:", "make test"),
    ("tests/runtests.py", "", "python tests/runtests.py"),
    ("manage.py", "django", "python manage.py test"),
    *((name, "", "python -m pytest -q") for name in ("pytest.ini", "conftest.py", "tests/conftest.py")),
    *((name, "pytest", "python -m pytest -q") for name in ("pyproject.toml", "setup.cfg", "tox.ini")),
    ("package.json", r'"test"\s*:', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("tests.py", "__main__", "python tests.py"),
)


def guess_commands(names: Sequence[str], read: Callable[[str], str]) -> list[str]:
    present = set(names)
    commands = [command for name, sign, command in SIGNS if name in present and re.search(sign, read(name))]
    if commands:
        return list(dict.fromkeys(commands))
    modules = (name for name in names if name.endswith(".py") and name.rpartition("/")[2].startswith("test"))
    if not (module := next(modules, None)):
        return []
    folder = module.rpartition("/")[0] or "."
    return [f"python -m unittest discover -s {folder}" if "unittest" in read(module) else "python -m pytest -q"]
