"""Work out what taking some changes back would do to the workspace as it is now. No content is changed."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from corral.files.atomic import draft_of, umask
from corral.files.folder_marks import holds_cache
from corral.files.kinds import IGNORED_KINDS, Kind, Kinds
from corral.files.paths import parents
from corral.files.tree import Access
from corral.journal import databases
from corral.journal.changes import Change, by_path, overall
from corral.journal.restore import Route
from corral.journal.store import LARGEST_COPIED, Store, Version, digest_of_file, is_folder, link_key_of, version_at
from corral.text.compare import merge

CHANGED_SINCE = "it has changed since"


@dataclass
class Plan:
    steps: dict[str, Change] = field(default_factory=dict)
    """From what is there now to what will be."""
    caches: list[str] = field(default_factory=list)
    """Those in folders that are to go."""
    merged: list[str] = field(default_factory=list)
    later_work: set[str] = field(default_factory=set)
    """The steps that replace something which the user made."""
    conflicts: dict[str, str] = field(default_factory=dict)
    """These stop everything, unless it is forced."""
    left: dict[str, str] = field(default_factory=dict)
    """Ignored files and packages that have changed since. They stop nothing."""
    lost: dict[str, str] = field(default_factory=dict)
    """What cannot come back. The rest goes ahead, and it is no success."""


class Overlap(Exception):
    """Later work is in the way."""


class Planner:
    def __init__(self, kinds: Kinds, store: Store, access: Access, force: bool, half_done: bool) -> None:
        """`half_done` says that this very reversal was cut short, so a path may be between its two versions."""
        self._kinds = kinds
        self._store = store
        self._access = access
        self._force = force
        self._half_done = half_done
        self.route = Route(kinds.root, access)
        self._plan = Plan()

    def plan(self, changes: Iterable[Change]) -> Plan:
        plan = self._plan
        histories = by_path(changes)
        for history in histories.values():
            self._plan_path(history)
        for unit in {databases.unit_of(name) for name, step in plan.steps.items() if not step.area}:
            self._plan_database(unit, histories)
        plan.steps = {name: step for name, step in plan.steps.items() if step.area not in plan.left}
        self._keep_moved_files(histories)
        for name in sorted(plan.steps):
            self._plan_folders_above(plan.steps[name])
        for name in sorted(plan.steps, reverse=True):
            if is_folder(plan.steps[name].before) and not is_folder(plan.steps[name].after):
                self._plan_emptying(plan.steps[name])
        for path, mode in self._access.modes.items():  # They are opened on the way, so a kill could leave them open.
            if stat.S_ISDIR(mode):
                name = os.path.relpath(path, self._kinds.root).replace(os.sep, "/")
                plan.steps.setdefault(name, Change(name, Version(mode), Version(mode)))
        return plan

    def _plan_path(self, history: list[Change]) -> None:
        whole = overall(history)
        now = self._now(whole.path, (whole.before, whole.after))
        step = whole.inverse._replace(before=now)
        if self._store.same(now, whole.before):
            return
        try:
            step = step._replace(after=self._without(history, now, may_merge=whole.kind is Kind.WORK))
        except Overlap:
            if whole.after and whole.after.is_unknown and not self._force:
                self._plan.lost[whole.path] = "it has changed since the run was killed, and may hold changes of both"
                return
            if not self._overrules(step, CHANGED_SINCE):
                return
        target = step.after
        if target and target.is_file and not self._store.is_intact(target.content):
            if now and now.content == target.content and now.is_file:  # Only the mode differs.
                self._plan.steps[whole.path] = step
                return
            was_never_copied = target.is_hard_linked or whole.kind is Kind.SECRET
            if whole.kind is Kind.BUILD:
                self._plan.left[whole.path] = "no copy of it is kept"
            elif was_never_copied or self._force:
                self._plan.lost[whole.path] = "no copy of it is left"
            else:
                self._plan.conflicts[whole.path] = "the stored copy of it is damaged or missing"
        elif target != now:
            self._plan.steps[whole.path] = step

    def _without(self, history: list[Change], version: Version | None, may_merge: bool) -> Version | None:
        """The version with these changes taken out, and all else kept."""
        same = self._store.same
        for name, before, after, *_ in reversed(history):
            if (
                same(version, after)
                or (is_folder(version) and is_folder(after))
                or (self._half_done and not version)
                or (self._half_done and is_folder(version) and is_folder(before))
            ):
                version = before
            elif not same(version, before):  # Else it was announced, and never made.
                if not (may_merge and version and before and after):
                    raise Overlap
                version = self._merged(name, version, before, after)
        return version

    def _merged(self, name: str, ours: Version, before: Version, after: Version) -> Version:
        if not (ours.is_file and before.is_file and after.is_file):
            raise Overlap
        self._plan.later_work.add(name)
        mode = before.mode if ours.mode == after.mode else ours.mode
        if ours.content == after.content or before.content == after.content:
            return Version(mode, before.content if ours.content == after.content else ours.content)
        if (path := self.route.to(name)) and not self._store.is_intact(ours.content):
            self._store.discard([ours.content])
            ours = Version(ours.mode, self._store.add_file(path))
        if (merged := merge(*(self._text(version) for version in (after, ours, before)))) is None:
            raise Overlap
        self._plan.merged.append(name)
        return Version(mode, self._store.add(merged))

    def _text(self, version: Version) -> bytes:
        if not self._store.is_intact(version.content) or (self._store.size(version.content) or 0) > LARGEST_COPIED:
            raise Overlap
        return b"".join(self._store.read(version.content))

    def _plan_database(self, unit: tuple[str, ...], histories: dict[str, list[Change]]) -> None:
        """All of it goes back, or none. A file that stays as it is has a step too, so that a redo knows it."""
        plan = self._plan
        path = self.route.to(unit[0])
        if not path or not any(name in histories or os.path.isfile(f"{self._kinds.root}/{name}") for name in unit[1:]):
            return
        if os.path.isdir(path) or any(databases.is_text(f"{self._kinds.root}/{name}") for name in unit):
            return
        planned = [plan.steps.pop(name) for name in unit if name in plan.steps]
        if stopped := [name for name in unit if name in plan.conflicts or name in plan.left or name in plan.lost]:
            plan.left |= {step.path: f"it goes together with {stopped[0]}" for step in planned}
            return
        problem = "a program has the database open" if databases.is_in_use(path) else None
        steps = []
        for name in unit:
            whole = overall(histories.get(name, [Change(name, None, None, self._kinds.of(name))]))
            now = self._now(name, (whole.before, whole.after))
            is_back = self._store.same(now, whole.before)
            if now and not (is_back or self._store.same(now, whole.after)):
                problem = f"it goes together with {name}, which has changed since"
                if self._force:
                    plan.later_work.add(name)
            stays = is_back or (name == unit[0] and name not in histories)
            steps.append(whole.inverse._replace(before=now, after=now if stays else whole.before))
        for step in planned:
            if problem:
                self._overrules(step, problem)
        if self._force or not problem:
            plan.steps |= {step.path: step for step in steps if step.before or step.after}

    def _keep_moved_files(self, histories: dict[str, list[Change]]) -> None:
        """A file that cannot go back to its old name keeps its new one."""
        plan = self._plan
        stranded: dict[int | None, list[Change]] = {}
        for name in histories.keys() & (plan.left | plan.lost):
            if (first := histories[name][0]).before and first.before.is_file:
                stranded.setdefault(self._store.size_of(first.before), []).append(first)
        for name, now, after, *_ in list(plan.steps.values()) if stranded else ():
            if now and now.is_file and not after and (size := os.lstat(self._kinds.root / name).st_size):
                for first in stranded.get(size, ()):
                    if self._store.same(now, first.before):
                        plan.steps.pop(name, None)
                        plan.left[name] = f"it has what {first.path} had, which cannot go back there"

    def _plan_folders_above(self, step: Change) -> None:
        steps = self._plan.steps
        for folder in parents(step.path) if step.after else ():
            if folder in steps and is_folder(steps[folder].after):
                return
            now = self._now(folder)
            if folder not in steps and is_folder(now):
                return
            can_be_made = now is None and step.kind in IGNORED_KINDS
            if not can_be_made and not self._overrules(step, f"its folder, {folder}, has been moved or replaced since"):
                del steps[step.path]
                return
            steps[folder] = Change(folder, now, Version(stat.S_IFDIR | 0o777 & ~umask()))

    def _plan_emptying(self, step: Change) -> None:
        """A folder that is to go may hold later work. Then it stays, unless a file needs its name."""
        plan = self._plan
        inside = (f"{step.path}/{base}" for base in self._listing(step.path))
        staying = [name for name in inside if name not in plan.steps or plan.steps[name].after]
        caches = [name for name in staying if is_folder(self._now(name)) and self._kinds.of(name, True) is Kind.CACHE]
        if len(caches) == len(staying) and all(map(holds_cache, caches)):  # One with a tag may have been moved here.
            plan.caches += caches
        elif step.after and self._overrules(step, "it is a folder now, with later work in it"):
            for name in staying:
                plan.steps[name] = Change(name, now := self._now(name), None)
                plan.later_work.add(name)
                staying += [f"{name}/{base}" for base in self._listing(name)] if is_folder(now) else []
        else:
            plan.left |= dict.fromkeys(caches, "it is a cache, which undo does not cover")
            del plan.steps[step.path]

    def _overrules(self, step: Change, reason: str) -> bool:
        """Whether the step goes ahead although later work is in its way. If not, the plan says why."""
        if step.kind in (*IGNORED_KINDS, Kind.INSTALLED, Kind.GIT) and not self._force:
            self._plan.left[step.area or step.path] = reason
        elif not self._force:
            self._plan.conflicts[step.path] = reason
        else:
            self._plan.later_work.add(step.path)
        return self._force

    def _now(self, name: str, likely: Iterable[Version | None] = ()) -> Version | None:
        """Also sweeps up a write that a kill cut short."""
        if not (path := self.route.to(name)):
            return None
        with suppress(OSError):
            os.unlink(draft_of(path))

        def key(path: str) -> str:
            if (linked := link_key_of(path)) in (version.content for version in likely if version):
                return linked
            self._access.grant(path, stat.S_IRUSR)
            return digest_of_file(path)

        version = version_at(path, key)
        return version and version._replace(mode=self._access.modes.get(path, version.mode))

    def _listing(self, name: str) -> list[str]:
        self.route.to(f"{name}/.")
        return os.listdir(self._kinds.root / name)
