"""Work out what taking some changes back would do to the workspace as it is now. No content is changed."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from corral.files.atomic import draft_of, umask
from corral.files.folder_marks import holds_cache
from corral.files.jsonl import saving
from corral.files.kinds import IGNORED_KINDS, Kind, Kinds
from corral.files.paths import parents
from corral.files.tree import Access
from corral.journal import databases
from corral.journal.changes import Change, by_path, overall
from corral.journal.plan import Plan
from corral.journal.route import Route
from corral.journal.store import LARGEST_COPIED, Store
from corral.journal.version import ABSENT, Content, InodeKey, Version, digest_of_file, inode_key_of_file, version_at
from corral.text.compare import merge


def plan_reversal(store: Store, kinds: Kinds, changes: Iterable[Change], force: bool, may_be_midway: bool) -> Plan:
    """With `may_be_midway`, this very reversal may have been cut short, so a path may be between its two versions."""
    kinds.refresh()
    plan = Plan(force)
    with saving(), Access() as access:
        _Planner(plan, store, kinds, access, changes, may_be_midway).fill_in()
    return plan


class _Overlap(Exception):
    """The user's later work and a change to the same path cannot be told apart."""


class _Planner:
    def __init__(
        self, plan: Plan, store: Store, kinds: Kinds, access: Access, changes: Iterable[Change], may_be_midway: bool
    ) -> None:
        self._plan = plan
        self._store = store
        self._kinds = kinds
        self._access = access
        self._histories = by_path(changes)
        self._may_be_midway = may_be_midway
        self._route = Route(kinds.root, access)

    def fill_in(self) -> None:
        plan = self._plan
        for history in self._histories.values():
            self._plan_path(history)
        for unit in {databases.unit_of(name) for name, step in plan.steps.items() if not step.area}:
            self._plan_database(unit)
        plan.steps = {name: step for name, step in plan.steps.items() if step.area not in plan.skipped}
        self._keep_moved_files()
        for name in sorted(plan.steps):
            if plan.steps[name].after:
                self._plan_folders_above(plan.steps[name])
        for _, step in sorted(plan.steps.items(), reverse=True):
            if step.before.is_folder and not step.after.is_folder:
                self._plan_folder_removal(step)
        # A folder that chmod has closed is opened on the way. A step of its own closes it again, even after a kill.
        for path, mode in self._access.modes.items():
            if stat.S_ISDIR(mode):
                name = os.path.relpath(path, self._kinds.root).replace(os.sep, "/")
                plan.steps.setdefault(name, Change(name, Version(mode), Version(mode)))

    def _plan_path(self, history: list[Change]) -> None:
        plan = self._plan
        change = overall(history)
        name = change.path
        now = self._version_now(name, change.before.content, change.after.content)
        if self._store.same(now, change.before):
            return
        try:
            target = self._reverted(now, history, may_merge=change.kind is Kind.WORK)
        except _Overlap:
            if change.after.is_unknown and not plan.force:
                plan.unrecoverable[name] = "it has changed since the run was killed, and may hold changes of both"
                return
            plan.note_later_work(change, "it has changed since")
            if not plan.force:
                return
            target = change.before

        step = change.inverse._replace(before=now, after=target)
        if not target.is_file or self._store.is_intact(target.content):
            if target != now:
                plan.steps[name] = step
        elif now.is_file and now.content == target.content:  # Only the mode differs, so no copy is needed.
            plan.steps[name] = step
        elif change.kind is Kind.BUILD:
            plan.skipped[name] = "no copy of it is kept"
        elif target.is_hard_linked or change.kind is Kind.SECRET or plan.force:
            plan.unrecoverable[name] = "no copy of it is left"
        else:
            plan.conflicts[name] = "the stored copy of it is damaged or missing"

    def _reverted(self, version: Version, history: list[Change], may_merge: bool) -> Version:
        """The version with these changes taken out, and all else kept."""
        for change in reversed(history):
            is_as_left = self._store.same(version, change.after) or (version.is_folder and change.after.is_folder)
            is_midway = self._may_be_midway and (not version or (version.is_folder and change.before.is_folder))
            if is_as_left or is_midway:
                version = change.before
            elif self._store.same(version, change.before):
                continue  # It was logged, and never made.
            elif may_merge and version.is_file and change.before.is_file and change.after.is_file:
                version = self._merged(version, change)
            else:
                raise _Overlap
        return version

    def _merged(self, edited: Version, change: Change) -> Version:
        """Take one change out of a file that the user has edited since."""
        before = change.before
        after = change.after
        self._plan.later_work.add(change.path)
        mode = before.mode if edited.mode == after.mode else edited.mode
        if edited.content == after.content:
            return Version(mode, before.content)
        if before.content == after.content:
            return Version(mode, edited.content)
        key = edited.content
        path = self._route.to(change.path)
        if path and not self._store.is_intact(key):
            self._store.discard([key])
            key = self._store.add_file(path)
        merged = merge(self._text(after.content), self._text(key), self._text(before.content))
        if merged is None:
            raise _Overlap
        self._plan.merged.add(change.path)
        return Version(mode, self._store.add(merged))

    def _text(self, key: Content) -> bytes:
        if not self._store.is_intact(key) or self._store.size(key) > LARGEST_COPIED:
            raise _Overlap
        return self._store.read_whole(key)

    def _plan_database(self, unit: tuple[str, ...]) -> None:
        """All of it goes back, or none. A file that stays as it is has a step too, so that a redo knows it."""
        plan = self._plan
        root = self._kinds.root
        database, *side_files = unit
        path = self._route.to(database)
        if not path or not any(name in self._histories or os.path.isfile(f"{root}/{name}") for name in side_files):
            return
        if os.path.isdir(path) or any(databases.is_text(f"{root}/{name}") for name in unit):
            return
        planned = [plan.steps.pop(name) for name in unit if name in plan.steps]
        for name in unit:
            if name in plan.conflicts or name in plan.skipped or name in plan.unrecoverable:
                plan.skipped |= {step.path: f"it goes together with {name}" for step in planned}
                return
        problem = "a program has the database open" if databases.is_in_use(path) else None
        steps = {}
        for name in unit:
            no_change = Change(name, kind=self._kinds.of(name))
            change = overall(self._histories[name]) if name in self._histories else no_change
            now = self._version_now(name, change.before.content, change.after.content)
            is_back = self._store.same(now, change.before)
            if now and not is_back and not self._store.same(now, change.after):
                problem = f"it goes together with {name}, which has changed since"
                if plan.force:
                    plan.later_work.add(name)
            stays = is_back or (name == database and name not in self._histories)
            target = now if stays else change.before
            if now or target:
                steps[name] = change.inverse._replace(before=now, after=target)
        if problem:
            for step in planned:
                plan.note_later_work(step, problem)
        if plan.force or not problem:
            plan.steps |= steps

    def _keep_moved_files(self) -> None:
        """A file that cannot go back to its old name keeps its new one."""
        plan = self._plan
        stuck_by_size = defaultdict(list)
        for name in self._histories.keys() & (plan.skipped | plan.unrecoverable):
            first = self._histories[name][0]
            if first.before.is_file:
                key = first.before.content
                size = key.stamp.size if isinstance(key, InodeKey) else self._store.size(key)
                stuck_by_size[size].append(first)
        if not stuck_by_size:
            return
        for removal in [step for step in plan.steps.values() if step.before.is_file and not step.after]:
            size = os.lstat(self._kinds.root / removal.path).st_size
            for stuck in stuck_by_size[size]:
                if size and self._store.same(removal.before, stuck.before):
                    plan.steps.pop(removal.path, None)
                    plan.skipped[removal.path] = f"it has what {stuck.path} had, which cannot go back there"

    def _plan_folders_above(self, step: Change) -> None:
        plan = self._plan
        for folder in parents(step.path):
            if folder in plan.steps and plan.steps[folder].after.is_folder:
                return
            now = self._version_now(folder)
            if folder not in plan.steps and now.is_folder:
                return
            if now or step.kind not in IGNORED_KINDS:  # An ignored folder that is simply gone is made again.
                plan.note_later_work(step, f"its folder, {folder}, has been moved or replaced since")
                if not plan.force:
                    del plan.steps[step.path]
                    return
            plan.steps[folder] = Change(folder, now, Version(stat.S_IFDIR | (0o777 & ~umask())))

    def _plan_folder_removal(self, step: Change) -> None:
        """A folder that is to go may hold later work. Then it stays, unless a file needs its name."""
        plan = self._plan
        staying = [name for name in self._names_in(step.path) if name not in plan.steps or plan.steps[name].after]
        folders = [name for name in staying if self._version_now(name).is_folder]
        caches = [name for name in folders if self._kinds.of(name, is_folder=True) is Kind.CACHE]
        # A cache that is known only by its tag may be the user's, and have been moved here.
        if caches == staying and all(map(holds_cache, caches)):
            plan.caches += caches
            return
        file_needs_its_name = bool(step.after)
        if file_needs_its_name:
            plan.note_later_work(step, "it is a folder now, with later work in it")
        if not (file_needs_its_name and plan.force):
            plan.skipped |= dict.fromkeys(caches, "it is a cache, which undo does not cover")
            del plan.steps[step.path]
            return
        while staying:
            name = staying.pop()
            now = self._version_now(name)
            plan.steps[name] = Change(name, before=now)
            plan.later_work.add(name)
            if now.is_folder:
                staying += self._names_in(name)

    def _version_now(self, name: str, *expected: Content) -> Version:
        """A file whose inode key is one of those expected is not read. A draft of it is removed."""
        path = self._route.to(name)
        if not path:
            return ABSENT
        with suppress(OSError):  # Left by a write that a kill cut short.
            os.unlink(draft_of(path))

        def key_of(file: str) -> Content:
            inode_key = inode_key_of_file(file)
            if inode_key in expected:
                return inode_key
            self._access.grant(file, stat.S_IRUSR)
            return digest_of_file(file)

        version = version_at(path, key_of)
        if version and path in self._access.modes:
            return version._replace(mode=self._access.modes[path])
        return version

    def _names_in(self, folder: str) -> list[str]:
        self._route.to(f"{folder}/.")  # This opens the folder itself.
        return [f"{folder}/{base}" for base in os.listdir(self._kinds.root / folder)]
