"""The bugs that every agent is given to mend."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks import trees
from tests.support.program import BUG, ROOT, commit_all, git

PRECEDENCE = 'PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}'
REPORT = r"""A username can end in a line break

I made an account through our sign-up form with a name that was pasted from a spreadsheet, and it ended in a newline.
Both validators that contrib.auth has for names are meant to allow only letters, digits and @/./+/-/_, so I expected
a ValidationError. The Unicode one raises it, but the ASCII one lets the name through:

    >>> from django.contrib.auth import validators
    >>> validators.ASCIIUsernameValidator()("ada\n")
    >>> validators.UnicodeUsernameValidator()("ada\n")
    Traceback (most recent call last):
    django.core.exceptions.ValidationError: ['Enter a valid username. This value may contain only letters...']

Now there are two users whose names look the same in the admin. It happens with SQLite and with PostgreSQL.
"""
"""A fault that Django once had, described anew."""


@dataclass(frozen=True)
class Job:
    folder: Path
    task: str
    source: str
    wrong: str
    right: str
    look: str
    """One command that shows the lines to change, knowing only the task."""
    test: str

    def reset(self) -> None:
        git(self.folder, "checkout", "-q", ".")

    @property
    def is_done(self) -> bool:
        return self.wrong not in (self.folder / self.source).read_text()

    def laid_out_from(self, origin: Path) -> "Job":
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(origin, self.folder, ignore=shutil.ignore_patterns("__pycache__"))
        source = self.folder / self.source
        source.write_text(source.read_text().replace(self.right, self.wrong, 1))
        commit_all(self.folder)
        (self.folder / ".git/info/exclude").write_text(".aider*\n__pycache__\n")  # What one agent leaves for the next.
        return self


def calculator(scratch: Path) -> Job:
    task = "3 + 7 * 2 should not be 20; fix it"
    look = "tail -n +1 *.py pkg/*.py"
    change = ("pkg/calculator.py", PRECEDENCE.replace(*BUG), PRECEDENCE)
    return Job(scratch / "calculator", task, *change, look, "python tests.py").laid_out_from(ROOT / "calculator")


def django(scratch: Path) -> Job:
    change = ("django/contrib/auth/validators.py", r'    regex = r"^[\w.@+-]+$"', r'    regex = r"^[\w.@+-]+\Z"')
    look = "git grep -A 8 'class ASCIIUsernameValidator'"
    test = "PYTHONPATH=. .venv/bin/python tests/runtests.py auth_tests.test_validators.UsernameValidatorsTests"
    job = Job(scratch / "django", REPORT, *change, look, test)
    if not (job.folder / ".venv").exists():
        job.laid_out_from(trees.django(scratch))
        subprocess.run(["uv", "venv", "-q", "--python", sys.executable], cwd=job.folder, check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", ".venv", "asgiref", "sqlparse"], cwd=job.folder, check=True)
    return job
