"""Run a command in the workspace: sandboxed, recorded, and with what it may not change put back."""

from dataclasses import replace

from corral.files.kinds import Kind
from corral.files.tree import Access
from corral.journal.changes import Author
from corral.journal.protection import finish_command
from corral.journal.recorder import Recorder
from corral.journal.scan import GitFiles, scan
from corral.journal.seal import PendingCommand
from corral.sandbox.policy import Level
from corral.sandbox.private_folders import Owner
from corral.sandbox.result import CommandResult
from corral.sandbox.sandbox import Sandbox
from corral.text.excerpt import first_few
from corral.workspace.guards import guards_for

GIT_FILES_AT_RISK = {Level.OFF: GitFiles.ALL, Level.BASIC: GitFiles.CONTROLS}
"""What the journal must watch in .git, at the levels where the sandbox cannot make it read-only."""


class Shell:
    def __init__(self, sandbox: Sandbox, recorder: Recorder, check: str | None = None) -> None:
        self.sandbox = sandbox
        self.check = check
        self._recorder = recorder

    def run(self, command: str, timeout: float, watch_pipeline: bool = False) -> CommandResult:
        sandbox = self.sandbox
        recorder = self._recorder
        kinds = recorder.kinds
        owner = Owner.CHECK if self.is_check(command) else Owner.MODEL
        if not sandbox.grants.workspace_writable:
            with Access() as access:
                found = scan(kinds, access, GitFiles.NONE)
                guards = guards_for(sandbox, recorder, found, found.secrets(kinds))
            return sandbox.run(command, owner, guards, timeout, None, watch_pipeline)

        self.recover()
        found, pending = recorder.begin(self._as_pending(command), sandbox.copies_on_write)
        try:
            guards = guards_for(sandbox, recorder, found, pending.secrets)
            heartbeat = recorder.journal.state.command
            result = sandbox.run(command, owner, guards, timeout, heartbeat, watch_pipeline)
        finally:
            put_back = finish_command(recorder, pending)
        if not put_back:
            return result
        note = f"These may not change, and were put back: {first_few(sorted(put_back), 5)}."
        set_aside = recorder.journal.set_aside_folder
        if set_aside.exists():
            note += f" What had been written there is in {set_aside}."
        tampered = any(kind is Kind.PROTECTED and (kinds.root / name).is_file() for name, kind in put_back.items())
        return replace(result, notes=[*result.notes, note], rewrote_protected_file=tampered)

    def recover(self) -> None:
        """Complete the journal for a command that an interruption cut short."""
        pending = self._recorder.journal.log.seal.command
        if pending:
            finish_command(self._recorder, pending)

    def is_check(self, command: str) -> bool:
        return self.check is not None and command.strip() == self.check.strip()

    def _as_pending(self, command: str) -> PendingCommand:
        level = self.sandbox.level
        opens_git = self.sandbox.grants.opens_git
        return PendingCommand(
            git=GitFiles.NONE if opens_git else GIT_FILES_AT_RISK.get(level, GitFiles.NONE),
            guards_git=level is not Level.OFF and not opens_git,
            guards_secrets=level is not Level.OFF,
            author=Author.CHECK if self.is_check(command) else Author.COMMAND,
            protected=self._recorder.kinds.protected,
        )
