"""--runs, --diff, --undo and --redo: look at a workspace's past runs, take one back, and bring it back."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from corral.engine.events import Sink
from corral.errors import Refusal, StateError
from corral.files.kinds import Kinds
from corral.files.repository import find_repository
from corral.journal.changes import Change, net, work_changes
from corral.journal.journal import Journal
from corral.journal.patch import patch
from corral.journal.retention import latest_first
from corral.journal.sealed_log import read_seal
from corral.journal.state_folder import StateFolder
from corral.journal.undo import Outcome, redo, undo
from corral.task.changed import Changed
from corral.task.ending import Ending
from corral.task.events import Listed
from corral.task.options import WantedRun
from corral.task.result import ChangesResult, Result
from corral.task.transcript import SavedTranscript
from corral.text.excerpt import counted, first_few
from corral.workspace.opening import hold, kinds_in, look_at

WHERE_TO_LOOK = "--runs lists them; -C picks the workspace."
MOST_NAMED = 20


def list_runs(root: Path, emit: Sink) -> Result:
    state = look_at(root, emit)
    for run_id in latest_first(state):
        saved = SavedTranscript.read(state.run_folder(run_id))
        journal = Journal(state, run_id)
        files = len(work_changes(_shown(journal)))
        undone = bool(journal.undos and not net(journal.changes))
        emit(
            Listed(
                run_id, saved.status if journal.is_whole else "damaged", files, undone, saved.prompt, len(journal.parts)
            )
        )
    return Result(remark=None if state.run_ids() else f"There are no runs in {root} yet.")


def diff_run(root: Path, wanted: WantedRun, emit: Sink) -> ChangesResult:
    journal, part = _chosen(look_at(root, emit), wanted)
    if not journal.is_whole:
        raise StateError(journal.damage)
    changes = _shown(journal) if part is None else journal.parts[part]
    remark = None if net(changes) else _changed_nothing(journal)
    return ChangesResult(
        remark=remark, run_id=journal.run_id, changed=Changed.of(changes), patch=patch_of(journal, changes, root)
    )


def undo_run(root: Path, wanted: WantedRun, force: bool, emit: Sink) -> ChangesResult:
    with hold(root, emit) as state:
        journal, part = _chosen(state, wanted)
        if journal.damage and not force:
            raise StateError(f"{journal.damage} Nothing was changed. --force takes back what can still be read.")
        parts = range(len(journal.parts)) if part is None else [part]
        standing = [number for number in parts if number in journal.standing]
        if not (net(journal.changes_of(standing)) or journal.unfinished or journal.damage):
            was_undone = len(standing) < len(parts)
            remark = f"Run {journal.run_id} has no changes left to undo." if was_undone else _changed_nothing(journal)
            return ChangesResult(remark=remark, run_id=journal.run_id)
        result = take_back(journal, kinds_in(root), parts, force)
        if result.remark and (commit := journal.log.seal.get("commit", "")[:12]):
            stands = f"Its commit {commit} stands, so git now shows the undo as a change. Commit that, or reset."
            result = replace(result, remark=f"{result.remark}\n{stands}")
        return replace(result, ending=Ending.failure(journal.damage)) if journal.damage else result


def redo_run(root: Path, wanted: WantedRun, force: bool, emit: Sink) -> ChangesResult:
    with hold(root, emit) as state:
        journal = Journal(state, _last_undone(state) if wanted is True else find_run(state, wanted))
        if not journal.is_whole:
            raise StateError(f"{journal.damage} Nothing was changed.")
        if not (journal.undos or journal.unfinished):
            raise Refusal(f"Run {journal.run_id} has not been undone, so there is nothing to redo.")
        return bring_back(journal, kinds_in(root), force)


def take_back(journal: Journal, kinds: Kinds, parts: Sequence[int], force: bool = False) -> ChangesResult:
    return _result(journal, undo(journal, kinds, parts, force), "taken back", "--redo brings it all back.")


def bring_back(journal: Journal, kinds: Kinds, force: bool = False) -> ChangesResult:
    where = f"What it replaced is in {journal.folder / 'set-aside'}."
    return _result(journal, redo(journal, kinds, force), "brought back", where)


def patch_of(journal: Journal, changes: Sequence[Change], root: Path) -> Iterator[bytes]:
    repository = find_repository(root)
    return patch(changes, journal.store, repository.prefix if repository else "")


def find_run(state: StateFolder, wanted: str) -> str:
    known = latest_first(state) if wanted == "last" else state.run_ids()
    matching = (
        known[:1] if wanted == "last" else [run for run in known if run.startswith(wanted) or run.endswith(wanted)]
    )
    if not matching:
        raise Refusal(f"There is no run {wanted!r} in {state.root}. {WHERE_TO_LOOK}")
    if matching[1:]:
        raise Refusal(f"{wanted!r} fits {first_few(matching, 5)}. Give more of the ID.")
    return matching[0]


def _chosen(state: StateFolder, wanted: WantedRun) -> tuple[Journal, int | None]:
    """The run, and for an ID such as `f50d.2` its part. With no ID, the latest run that has not been undone."""
    if wanted is True:
        half_done = [run_id for run_id in state.run_ids() if read_seal(state.run_folder(run_id)).get("half_done")]
        for journal in (Journal(state, run_id) for run_id in [*half_done, *latest_first(state)]):
            if journal.standing or journal.unfinished:
                return journal, None
        raise Refusal(f"There is no run in {state.root} that has not been undone. {WHERE_TO_LOOK}")
    run, number = match.groups() if (match := re.fullmatch(r"(.+)\.(\d{1,6})", wanted)) else (wanted, None)
    journal = Journal(state, find_run(state, run))
    if number and not 1 <= int(number) <= len(journal.parts):
        raise Refusal(f"Run {journal.run_id} has {counted(len(journal.parts), 'part')}, so there is no part {number}.")
    return journal, int(number) - 1 if number else None


def _last_undone(state: StateFolder) -> str:
    times = {run_id: read_seal(state.run_folder(run_id)).get("undone_at", 0) for run_id in state.run_ids()}
    for run_id in sorted(filter(times.get, times), key=times.__getitem__, reverse=True):
        journal = Journal(state, run_id)
        if journal.undos or journal.unfinished or not journal.is_whole:
            return run_id
    raise Refusal(f"Nothing has been undone in {state.root}, so there is nothing to redo.")


def _shown(journal: Journal) -> list[Change]:
    """A run that was undone can still be looked at."""
    return journal.changes or journal.changes_of(range(len(journal.parts)))


def _changed_nothing(journal: Journal) -> str:
    for run_id in latest_first(journal.state):
        with suppress(StateError):
            if net(Journal(journal.state, run_id).changes):
                return f"Run {journal.run_id} changed nothing. The last run that did is {run_id}; give its ID for that."
    return f"Run {journal.run_id} changed nothing."


def _result(journal: Journal, outcome: Outcome, verb: str, if_forced: str) -> ChangesResult:
    plan = outcome.plan
    lines = []
    if outcome.not_kept:
        lines.append(f"The disk is too full to keep {first_few(outcome.not_kept, MOST_NAMED)} for --redo.")
    if not outcome.done:
        state = "It is half done; give the same command again" if journal.unfinished else "Nothing was changed"
        problem = f"{state}, because of these:{_listed(plan.conflicts)}\n--force goes ahead all the same."
        if outcome.failed:
            advice = "Nothing of yours is lost. Mend that, and try again."
            problem = f"{state}, because of these:{_listed(outcome.failed)}\n{advice}"
        return ChangesResult(Ending.failure("\n".join([*lines, problem])), run_id=journal.run_id)
    changed = Changed.of(list(plan.steps.values()))
    lines.insert(0, f"Run {journal.run_id}: {counted(len(changed.files) + changed.ignored, 'file')} {verb}.")
    lines += [f"The packages in {folder} were {verb} too." for folder in changed.installed]
    if plan.merged:
        lines.append(f"Later edits were kept in {first_few(sorted(set(plan.merged)), MOST_NAMED)}.")
    if replaced := sorted(plan.later_work - {*plan.merged}):
        lines.append(f"Later work was affected in {first_few(replaced, MOST_NAMED)}. {if_forced}")
    if plan.left:
        lines.append(f"These are left as they are:{_listed(plan.left)}")
        lines.append("To try those again, reverse this with --redo or --undo, and repeat it, with --force if need be.")
    ending = Ending.failure(f"These could not be {verb}:{_listed(plan.lost)}") if plan.lost else Ending()
    return ChangesResult(ending, remark="\n".join(lines), run_id=journal.run_id, changed=changed)


def _listed(reasons: dict[str, str]) -> str:
    lines = [f"\n  {name}: {reason}" for name, reason in sorted(reasons.items())]
    return "".join(lines[:MOST_NAMED]) + (f"\n  and {len(lines) - MOST_NAMED} more" if lines[MOST_NAMED:] else "")
