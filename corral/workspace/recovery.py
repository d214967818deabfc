"""Complete what a killed run left half done: the record of its command, and its swap."""

from collections.abc import Sequence
from pathlib import Path

from corral.engine.events import Notice, Sink
from corral.files.jsonl import read_lines, saving
from corral.files.kinds import Kinds
from corral.files.repository import find_repository
from corral.files.secrets import Secrets
from corral.journal.journal import Journal
from corral.journal.protection import finish_command
from corral.journal.recorder import Recorder
from corral.journal.state_folder import StateFolder
from corral.journal.swap import WorkSetAside, swap_back
from corral.secrets.mask import Mask


def kinds_in(root: Path, protected: Sequence[str] = ()) -> Kinds:
    """For work on a past run, which has no open workspace."""
    return Kinds(root, find_repository(root), Secrets(root, Mask()), protected)


def record_killed_command(state: StateFolder) -> None:
    """If a record that this needs is damaged, the command stays pending, and undo then refuses the run."""
    for marker in list(read_lines(state.command)):
        journal = Journal(state, marker["run_id"])
        pending = journal.log.seal.command
        if pending and journal.is_whole:
            recorder = Recorder(journal, kinds_in(state.root, pending.protected))
            if pending.snapshot == recorder.snapshot.checksum:
                finish_command(recorder, pending, died_at=state.command.stat().st_mtime_ns)
                recorder.close()
    with saving():
        state.command.unlink(missing_ok=True)


def end_killed_swap(state: StateFolder, emit: Sink) -> None:
    for marker in list(read_lines(state.swap)):
        journal = Journal(state, marker["run_id"])
        if journal.swapped is not None:
            try:
                remark = swap_back(journal, kinds_in(state.root))
            except WorkSetAside as conflict:
                remark = str(conflict)
            notice = f"Run {journal.run_id} stopped in a trial of its check. Its work is put back.\n{remark}"
            emit(Notice(notice.strip()))
    state.swap.unlink(missing_ok=True)
