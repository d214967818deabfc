"""Replay a project's real fixes through `corral --prove`, with a scripted model that makes each commit's changes."""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.clones import git
from benchmarks.rig import CORRAL
from benchmarks.tables import print_table
from tests.support import wire
from tests.support.loopback import Loopback
from tests.support.script import Turn, edit, finish, shell, together, write

CODE = re.compile(r"\.(py|[cm]?js|ts|go|rs)$")
TEST = re.compile(r"(^|/)(tests?|testdata)/|(^|/)tests?\.\w+$|[._]test\.\w+$")
"""Plainer than Corral's own rule, and apart from it, so that the two can disagree."""
RUST_TESTS = "\n#[cfg(test)]\nmod "
OUTCOMES = ("proved", "revised", "fixed", "passes", None)
Files = dict[str, str | None]


def text_at(folder: Path, commit: str, name: str) -> str | None:
    try:
        return git(folder, "show", f"{commit}:{name}")
    except LookupError:
        return None


def split_commit(old: Files, new: Files) -> tuple[Files, Files]:
    """The commit with only its source changes, and with only its test changes."""
    source: Files = {}
    tests: Files = {}
    for name, text in new.items():
        if TEST.search(name):
            tests[name] = text
        elif name.endswith(".rs") and text and old[name]:
            old_code, *old_tests = old[name].partition(RUST_TESTS)
            new_code, *new_tests = text.partition(RUST_TESTS)
            source[name] = "".join([new_code, *old_tests])
            tests[name] = "".join([old_code, *new_tests])
        else:
            source[name] = text
    return tuple({name: text for name, text in side.items() if text != old[name]} for side in (source, tests))


def fixes(folder: Path) -> Iterator[tuple[str, Files, dict[str, Files]]]:
    """Commits that say "fix" and change both code and a test, newest first, each with what it replaced."""
    for line in git(folder, "log", "--no-merges", "--min-parents=1", "--format=%h %s").splitlines():
        commit, _, subject = line.partition(" ")
        if not re.search(r"(?i)\bfix", subject) or re.search(r"(?i)typo|lint|clippy|warning|\bdocs?\b|format", subject):
            continue
        names = git(folder, "diff", "--name-only", "--no-renames", "-z", f"{commit}^", commit).split("\0")[:-1]
        old = {name: text_at(folder, f"{commit}^", name) for name in names}
        new = {name: text_at(folder, commit, name) for name in names}
        source, tests = split_commit(old, new)
        is_text = not any("\ufffd" in text or "\0" in text for text in [*old.values(), *new.values()] if text)
        if tests and is_text and any(map(CODE.search, source)):
            yield commit, old, {"whole": new, "no source": tests, "no test": source}


def as_a_turn(old: Files, new: Files) -> Turn:
    calls = []
    for name, text in new.items():
        if text is None:
            calls.append(shell(f"rm {shlex.quote(name)}"))
        else:
            calls.append(edit(name, old[name], text) if old[name] else write(name, text))
    return together(*calls, finish("Fixed.", changed=True))


def reset(folder: Path, commit: str) -> None:
    git(folder, "checkout", "--quiet", "--force", "--detach", commit)
    git(folder, "clean", "--quiet", "--force", "-d")


def replay(folder: Path, check: str, turn: Turn, service: Loopback) -> dict:
    service.play(turn, then=finish("It stands.", changed=True))
    env = {"GEMINI_API_KEY": "a-dummy-key", "GOOGLE_GEMINI_BASE_URL": service.url, "XDG_STATE_HOME": f"{folder}-state"}
    command = [CORRAL, "-C", folder, "--json", "--check", check, "--prove", "fix it"]
    done = subprocess.run(command, env=os.environ | env, stdin=subprocess.DEVNULL, capture_output=True)
    return json.loads(done.stdout.splitlines()[-1])


def measure(folder: Path, check: str, count: int, service: Loopback) -> list[dict[str, str | None]]:
    """A commit is passed over if the check fails on it outside Corral, as old code does with new tools."""
    rows = []
    for commit, old, variants in fixes(folder):
        reset(folder, commit)
        if subprocess.run(["bash", "-c", check], cwd=folder, capture_output=True).returncode:
            print(f"{commit}: passed over", file=sys.stderr)
            continue
        rows.append({})
        for variant, files in variants.items():
            reset(folder, f"{commit}^")
            result = replay(folder, check, as_a_turn(old, files), service)
            rows[-1][variant] = result["evidence"]
            reason = (result["error"] or "").partition("\n")[0]
            print(f"{commit}, {variant}: {result['evidence']}, exit {result['exit_code']}. {reason}", file=sys.stderr)
        if len(rows) == count:
            break
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.proofs", description=__doc__)
    parser.add_argument("clone", type=Path, help="with its dependencies installed; it is copied, and not changed")
    parser.add_argument("check", help="the command that runs its tests")
    parser.add_argument("--commits", type=int, default=6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Loopback(wire.Gemini()) as service:
        folder = shutil.copytree(options.clone, Path(scratch, "project"), symlinks=True)
        rows = measure(folder, options.check, options.commits, service)
    counts = {variant: Counter(row[variant] for row in rows) for variant in ("whole", "no source", "no test")}
    table = [[variant, *(str(count[outcome]) for outcome in OUTCOMES)] for variant, count in counts.items()]
    print_table(options.clone.name, ["", *(outcome or "null" for outcome in OUTCOMES)], table)


if __name__ == "__main__":
    main()
