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
from corral.journal.seal import Seal
from corral.journal.state_folder import StateFolder
from corral.journal.undo import redo, undo
from corral.task.changed import Changed
from corral.task.ending import Ending
from corral.task.events import Listed
from corral.task.options import WantedRun
from corral.task.result import ChangesResult, Result
from corral.task.transcript import SavedTranscript
from corral.task.undo_report import report
from corral.text.excerpt import counted, first_few
from corral.workspace.opening import hold, look_at
from corral.workspace.recovery import kinds_in

WHERE_TO_LOOK = "--runs lists them; -C picks the workspace."


def list_runs(root: Path, emit: Sink) -> Result:
    state = look_at(root, emit)
    for run_id in latest_first(state):
        saved = SavedTranscript.read(state.run_folder(run_id))
        journal = Journal(state, run_id)
        files = len(work_changes(_changes_to_show(journal)))
        undone = bool(journal.undos and not net(journal.changes))
        status = saved.status if journal.is_whole else "damaged"
        emit(Listed(run_id, status, files, undone, saved.prompt, len(journal.parts)))
    return Result(remark=None if state.run_ids() else f"There are no runs in {root} yet.")


def diff_run(root: Path, wanted: WantedRun, emit: Sink) -> ChangesResult:
    journal, part = _run_and_part(look_at(root, emit), wanted)
    if not journal.is_whole:
        raise StateError(journal.damage)
    changes = _changes_to_show(journal) if part is None else journal.parts[part]
    remark = None if net(changes) else _no_change_remark(journal)
    return ChangesResult(
        remark=remark, run_id=journal.run_id, changed=Changed.of(changes), patch=patch_of(journal, changes, root)
    )


def undo_run(root: Path, wanted: WantedRun, force: bool, emit: Sink) -> ChangesResult:
    with hold(root, emit) as state:
        journal, part = _run_and_part(state, wanted)
        if journal.damage and not force:
            raise StateError(f"{journal.damage} Nothing was changed. --force takes back what can still be read.")
        parts = journal.all_parts if part is None else [part]
        standing = [number for number in parts if number in journal.standing]
        if not (net(journal.changes_of(standing)) or journal.unfinished or journal.damage):
            was_undone = len(standing) < len(parts)
            remark = f"Run {journal.run_id} has no changes left to undo." if was_undone else _no_change_remark(journal)
            return ChangesResult(remark=remark, run_id=journal.run_id)
        result = take_back(journal, kinds_in(root), parts, force)
        commit = journal.log.seal.commit[:12]
        if result.remark and commit:
            stands = f"Its commit {commit} stands, so git now shows the undo as a change. Commit that, or reset."
            result = replace(result, remark=f"{result.remark}\n{stands}")
        if journal.damage:
            return replace(result, ending=Ending.failure(journal.damage))
        return result


def redo_run(root: Path, wanted: WantedRun, force: bool, emit: Sink) -> ChangesResult:
    with hold(root, emit) as state:
        journal = Journal(state, _last_undone(state) if wanted is True else find_run(state, wanted))
        if not journal.is_whole:
            raise StateError(f"{journal.damage} Nothing was changed.")
        if not (journal.undos or journal.unfinished):
            raise Refusal(f"Run {journal.run_id} has not been undone, so there is nothing to redo.")
        return bring_back(journal, kinds_in(root), force)


def take_back(journal: Journal, kinds: Kinds, parts: Sequence[int], force: bool = False) -> ChangesResult:
    return report(journal, undo(journal, kinds, parts, force), "taken back", "--redo brings it all back.")


def bring_back(journal: Journal, kinds: Kinds, force: bool = False) -> ChangesResult:
    where = f"What it replaced is in {journal.set_aside_folder}."
    return report(journal, redo(journal, kinds, force), "brought back", where)


def patch_of(journal: Journal, changes: Sequence[Change], root: Path) -> Iterator[bytes]:
    repository = find_repository(root)
    return patch(changes, journal.store, repository.prefix if repository else "")


def find_run(state: StateFolder, wanted: str) -> str:
    if wanted == "last":
        matching = latest_first(state)[:1]
    else:
        matching = [run_id for run_id in state.run_ids() if run_id.startswith(wanted) or run_id.endswith(wanted)]
    if not matching:
        raise Refusal(f"There is no run {wanted!r} in {state.root}. {WHERE_TO_LOOK}")
    if len(matching) > 1:
        raise Refusal(f"{wanted!r} fits {first_few(matching, 5)}. Give more of the ID.")
    return matching[0]


def _run_and_part(state: StateFolder, wanted: WantedRun) -> tuple[Journal, int | None]:
    """Only an ID such as `f50d.2` names a part. With no ID, it is the latest run that has not been undone."""
    if wanted is True:
        return _last_standing(state), None
    with_part = re.fullmatch(r"(.+)\.(\d{1,6})", wanted)
    if not with_part:
        return Journal(state, find_run(state, wanted)), None
    run, number = with_part.groups()
    journal = Journal(state, find_run(state, run))
    part = int(number) - 1
    if part not in journal.all_parts:
        raise Refusal(f"Run {journal.run_id} has {counted(len(journal.parts), 'part')}, so there is no part {number}.")
    return journal, part


def _last_standing(state: StateFolder) -> Journal:
    half_done = [run_id for run_id in state.run_ids() if Seal.read(state.run_folder(run_id)).half_done]
    for run_id in half_done + latest_first(state):
        journal = Journal(state, run_id)
        if journal.standing or journal.unfinished:
            return journal
    raise Refusal(f"There is no run in {state.root} that has not been undone. {WHERE_TO_LOOK}")


def _last_undone(state: StateFolder) -> str:
    times = [(Seal.read(state.run_folder(run_id)).undone_at, run_id) for run_id in state.run_ids()]
    for undone_at, run_id in sorted(times, reverse=True):
        if not undone_at:
            break
        journal = Journal(state, run_id)
        if journal.undos or journal.unfinished or not journal.is_whole:
            return run_id
    raise Refusal(f"Nothing has been undone in {state.root}, so there is nothing to redo.")


def _changes_to_show(journal: Journal) -> list[Change]:
    """A run that was undone can still be looked at."""
    return journal.changes or journal.changes_of(journal.all_parts)


def _no_change_remark(journal: Journal) -> str:
    for run_id in latest_first(journal.state):
        with suppress(StateError):
            if net(Journal(journal.state, run_id).changes):
                return f"Run {journal.run_id} changed nothing. The last run that did is {run_id}; give its ID for that."
    return f"Run {journal.run_id} changed nothing."
