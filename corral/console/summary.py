"""The lines that sum up a run: what changed, what the tests gave, and what it cost."""

import shlex
from collections.abc import Iterator, Sequence

from corral.engine.model import Reply, total_usage
from corral.engine.trace import describe_usage, indent
from corral.files.kinds import is_test
from corral.providers.endpoint import Endpoint
from corral.task.changed import Changed, FileChange
from corral.task.cost import cost_usd
from corral.task.events import Listed
from corral.task.result import RunResult, TaskResult
from corral.text.excerpt import clip, counted, first_few
from corral.verdict.evidence import Evidence

MOST_LISTED = 20
WITHHELD = "The tests name {name}, which the check did not get, so one may have been skipped. Pass it: --env {name}"
EVIDENCE_IN_WORDS = {
    Evidence.FIXED: "The check failed before the run, and passes on the new source with the old tests.",
    Evidence.PROVED: "The new tests fail on the old source and pass on the new, where the old tests pass too.",
    Evidence.REVISED: "The new tests fail on the old source and pass on the new, but the old tests fail there.",
    Evidence.PASSES: "The check passes, and no more is known.",
}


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
    if len(changes) > MOST_LISTED:
        yield f"  and {len(changes) - MOST_LISTED} more"
    tests = [change.path for change in changes if is_test(change.path)]
    if tests:
        yield f"Test files changed: {_one_line(first_few(tests, MOST_LISTED))}"


def describe_tests(result: RunResult) -> Iterator[str]:
    """What Corral itself saw, whatever the answer says."""
    if result.runner_changes:
        yield f"Changes to how the tests are run: {_one_line(first_few(result.runner_changes, MOST_LISTED))}"
    if not isinstance(result, TaskResult):
        return
    test = result.last_test
    if test:
        said = f": {test.last_line}" if test.last_line else ""
        yield f"Last test: {clip(_one_line(test.command), 100)} → {test.ending.lower()}{said}"
    if result.check:
        for name in result.check.withheld_variables:
            yield WITHHELD.format(name=name)
    finding = result.finding
    if finding.old_tests_changed:
        yield f"Old tests edited or deleted: {', '.join(map(_one_line, finding.old_tests_changed))}"
    if finding.old_source_failure:
        yield f"On the old source:\n{indent(finding.old_source_failure)}"
    if finding.evidence:
        yield f"Evidence: {finding.evidence}. {EVIDENCE_IN_WORDS[finding.evidence]}"


def describe_refusals(hosts: Sequence[str]) -> str:
    flags = " ".join(f"--allow-host {shlex.quote(host)}" for host in hosts[:MOST_LISTED])
    return f"Commands were refused {first_few(hosts, MOST_LISTED)}. If the task needs that, give: {flags}"


def describe_totals(endpoint: Endpoint, replies: Sequence[Reply], seconds: float, in_full: bool = False) -> str:
    usage = total_usage(replies)
    tokens = describe_usage(usage) if in_full else counted(usage.total_tokens, "token")
    cost = cost_usd(endpoint, replies) if replies else 0
    price = "price unknown" if cost is None else f"${cost:.4f}"
    return f"Total: {counted(len(replies), 'request')}, {tokens}, {seconds:.1f} s, {price}"


def describe_run(run: Listed) -> str:
    files = counted(run.files_changed, "file")
    if run.undone:
        files += ", undone"
    if run.parts > 1:
        files += f", {run.parts} parts"
    prompt = " ".join((run.prompt or "").split())
    return f"{run.run_id}  {run.status:12}  {files:16}  {prompt:.60}"


def _one_line(name: str) -> str:
    """So that a file name with a line break cannot pass for a line of the summary."""
    return name.replace("\n", "\\n")
