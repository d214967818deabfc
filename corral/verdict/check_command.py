"""What the check's command line names: files, and the scripts that it runs."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from corral.files.kinds import is_test
from corral.text.reading import first_bytes

WORD = re.compile(r"[\w./*@+-]+")
PATH = r"""(?:"([^"$]+)"|'([^']+)'|([\w./@+-]+))"""
"""In double quotes, in single quotes or bare. One of its three groups holds it, and the others are empty."""
OPTIONS = r"(?: +(?:[-+]\w*o +\w+|[-+][\w-]+))*"
"""Such as -e, and -o errexit."""
NAME_START = r"(?<![^\s;&|(/])"
RUN_BY_A_SHELL = re.compile(
    rf"(?:{NAME_START}(?:ba|da|z)?sh{OPTIONS}"  # bash -e PATH
    rf"|(?:^|[;&|(]) *(?:source|\.)) +{PATH}"  # source PATH
)
RUN_AS_A_PROGRAM = re.compile(
    r"""(?:^|[;&|(]|-c +["'])"""  # The start of a command,
    r"(?: *(?:\w+=\S*|env|exec|time|timeout +\S+) )*"  # what may come before its program,
    rf" *{PATH}",  # and the program.
    re.M,
)
RUN_FOR_ITS_EXIT_CODE = re.compile(
    rf"{NAME_START}(?:python[\d.]*|pytest|node|ruby|perl|php|uv run){OPTIONS} +{PATH}"
    r"(?![^;&|]*\|(?!\|))"  # If its output is piped on, another program gives the exit code.
)
NAMED_LIKE_A_RUNNER = re.compile(
    r"(^|/)(scripts?|\.?ci|hack)/"  # By its folder,
    r"|(^|[/_-])(tests?|checks?|verify)([_-][^/]*)?(\.\w+)?$"  # or by its own name.
)
TASK_FILES = ("Makefile", "justfile", "package.json", "tox.ini")


def selects_a_new_test(check: str, old: bytes, new: bytes) -> bool:
    """As in `pytest -k test_odd`, where only the new text of a file defines that test."""
    definitions = (rb"(?:def|func|fn) %s\b" % word.encode() for word in re.findall(r"\b[Tt]est\w+", check))
    return any(re.search(definition, new) and not re.search(definition, old) for definition in definitions)


def mentions(check: str, path: str) -> bool:
    """Whether the command names this file or folder: as it is, by a glob, or as a module or a target."""
    stem = posixpath.splitext(path)[0]
    for word in WORD.findall(check):
        as_a_glob = "*" in word and fnmatch.fnmatchcase(path, word.removeprefix("./"))
        as_a_module = f"{word}.".startswith(stem.replace("/", ".") + ".")
        if _refers_to(word, path) or _refers_to(word, stem) or as_a_glob or as_a_module:
            return True
    return False


def gives_the_exit_code(commands: Iterable[str], path: str) -> bool:
    """As verify.py does in `python verify.py`."""
    scripts = ("".join(script) for command in commands for script in RUN_FOR_ITS_EXIT_CODE.findall(command))
    return any(_refers_to(script, path) for script in scripts)


def deciding_commands(check: str, root: Path) -> list[str]:
    """The check, and the last command of each script or task that it names, unless that only writes a file."""
    bodies = [first_bytes(root / script).decode(errors="replace") for script in _scripts_in(check)]
    tasks = "\n".join(first_bytes(root / file).decode(errors="replace") for file in TASK_FILES)
    for name in map(re.escape, WORD.findall(check)):
        bodies += re.findall(rf'"{name}"\s*:\s*"((?:\\.|[^"])*)"', tasks)  # A script in package.json.
        bodies += re.findall(rf"(?m)^{name}:.*((?:\n[ \t].*)+)", tasks)  # A recipe.
    last_commands = (re.split(r"&&|[;\n]", body.strip())[-1].lstrip("@ \t") for body in bodies)
    return [check, *(command for command in last_commands if ">" not in command)]


def is_run_by(check: str, path: str, root: Path) -> bool:
    """Whether the file is a script that runs the tests. The program in `python main.py` is not."""
    scripts = _scripts_in(check)
    if any(_refers_to(script, path) for script in scripts):
        return True
    if not NAMED_LIKE_A_RUNNER.search(path) or (is_test(path) and not path.endswith(".sh")):
        return False
    if any(_refers_to(word, path) for word in WORD.findall(check)):
        return True
    # The check may reach it through another script, or through a task such as make's.
    for caller in (*scripts, *TASK_FILES):
        for line in first_bytes(root / caller).decode(errors="replace").splitlines():
            if posixpath.basename(path) in line and (path.endswith(".sh") or "test" in line):
                return True
    return False


def _scripts_in(check: str) -> list[str]:
    by_a_shell = map("".join, RUN_BY_A_SHELL.findall(check))
    programs = map("".join, RUN_AS_A_PROGRAM.findall(check))
    return [*by_a_shell, *(program for program in programs if "/" in program or program.endswith(".sh"))]


def _refers_to(word: str, path: str) -> bool:
    """The command may change folder first, so the end of the path is enough."""
    word = posixpath.normpath(word)
    return f"/{path}".endswith("/" + word.replace("../", "")) or (word.startswith("/") and word.endswith(f"/{path}"))
