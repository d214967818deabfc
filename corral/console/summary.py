"""The lines that close a run, and the commands that they offer."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence

from corral.engine.trace import describe_usage, indent
from corral.files.kinds import is_test
from corral.secrets.credentials import credentials_in
from corral.task.changed import Changed, FileChange
from corral.task.cost import cost_usd
from corral.task.events import Listed
from corral.task.options import Options, flag_of
from corral.task.result import RunResult, TaskResult
from corral.text.excerpt import clip, counted, first_few
from corral.verdict.evidence import Evidence

MOST_LISTED = 20
MEANINGS = {
    Evidence.FIXED: "The check failed before the run, and passes on the new source with the old tests.",
    Evidence.PROVED: "The new tests fail on the old source and pass on the new, where the old tests pass too.",
    Evidence.REVISED: "The new tests fail on the old source and pass on the new, but the old tests fail there.",
    Evidence.PASSES: "The check passes, and no more is known.",
}
NOT_RECORDED = (
    "allow_network",
    "no_sandbox",
    "script_timeout",
    "allow_read",
    "allow_write",
    "env",
    "mcp",
    "atomic",
    "commit",
)
"""A record never widens the sandbox or starts a program, so these have to be given again to --resume."""


def describe_changes(changed: Changed, verb: str = "Changed") -> Iterator[str]:
    yield from _describe_files(changed.files, verb)
    for folder, files in changed.installed.items():
        yield f"{verb} {counted(files, 'file')} of the packages installed in {_one_line(folder)}."
    if changed.ignored:
        yield f"{verb} {counted(changed.ignored, 'file')} that git ignores."


def _describe_files(changes: Sequence[FileChange], verb: str) -> Iterator[str]:
    if not changes:
        return
    added = sum(change.added for change in changes)
    removed = sum(change.removed for change in changes)
    yield f"{verb} {counted(len(changes), 'file')}, +{added} -{removed}:"
    for change in changes[:MOST_LISTED]:
        lines = f" +{change.added} -{change.removed}" if change.added or change.removed else ""
        yield f"  {change.change:8} {_one_line(change.path)}{lines}"
    if changes[MOST_LISTED:]:
        yield f"  and {len(changes) - MOST_LISTED} more"
    if tests := [_one_line(change.path) for change in changes if is_test(change.path)]:
        yield f"Test files changed: {first_few(tests, MOST_LISTED)}"


def describe_tests(result: RunResult) -> Iterator[str]:
    """What Corral itself saw, whatever the answer says."""
    if result.runner_changes:
        yield f"Changes to how the tests are run: {first_few([*map(_one_line, result.runner_changes)], MOST_LISTED)}"
    if not isinstance(result, TaskResult):
        return
    if test := result.last_test:
        said = f": {test.last_line}" if test.last_line else ""
        yield f"Last test: {clip(_one_line(test.command), 100)} → {test.ending.lower()}{said}"
    for name in result.check.withheld_variables if result.check else ():
        yield f"The tests name {name}, which the check did not get, so one may have been skipped. Pass it: --env {name}"
    finding = result.finding
    if finding.old_tests_changed:
        yield f"Old tests edited or deleted: {', '.join(map(_one_line, finding.old_tests_changed))}"
    if finding.old_source_failure:
        yield f"On the old source:\n{indent(finding.old_source_failure)}"
    if finding.evidence:
        yield f"Evidence: {finding.evidence}. {MEANINGS[finding.evidence]}"


def describe_totals(result: TaskResult, seconds: float) -> str:
    cost = cost_usd(result.endpoint, result.replies)
    price = "price unknown" if cost is None else f"${cost:.4f}"
    return f"Total: {counted(len(result.replies), 'request')}, {describe_usage(result.usage)}, {seconds:.1f} s, {price}"


def describe_run(run: Listed) -> str:
    files = counted(run.files_changed, "file") + (", undone" if run.undone else "")
    files += f", {run.parts} parts" if run.parts > 1 else ""
    return f"{run.run_id}  {run.status:12}  {files:16}  {' '.join((run.prompt or '').split())[:60]}"


def next_steps(result: RunResult, options: Options) -> Iterator[str]:
    program = _program(options)
    if result.taken_back:
        yield f"Review it: {program} --diff {result.taken_back}"
        yield f"Keep it: {program} --redo {result.run_id}"
    if result.is_undoable:
        yield f"Undo: {program} --undo {result.run_id}"
    if isinstance(result, TaskResult) and result.is_resumable:
        yield " ".join(["Resume:", program, *map(shlex.quote, _flags_to_repeat(options)), f"--resume {result.run_id}"])


def _program(options: Options) -> str:
    """Corral as it was started, in the same workspace."""
    words = ["corral"]
    if sys.argv[0].endswith(".py"):
        words = ["uv", "run", sys.argv[0]] if "UV" in os.environ else ["python", sys.argv[0]]
    if workspace := options.workspace or os.environ.get("WORKING_DIRECTORY"):
        words += ["-C", workspace]
    return shlex.join(words)


def _flags_to_repeat(options: Options) -> Iterator[str]:
    for name in NOT_RECORDED:
        given = getattr(options, name)
        for value in given if isinstance(given, tuple) else [given]:
            if name == "env" and credentials_in(value):
                value = value.partition("=")[0]
            if value:
                yield flag_of(name) if value is True else f"{flag_of(name)}={value}"


def _one_line(name: str) -> str:
    return name.replace("\n", "\\n")
