"""Which of the new files are deleted ones under another name, as they were or mostly so."""

from collections import defaultdict
from functools import cache

from corral.files.kinds import Kind
from corral.journal.changes import Change
from corral.journal.store import Store
from corral.journal.version import Content, Digest, digest_of
from corral.text.reading import BLOCK

MOST_PAIRS = 400
"""With more than this, only files that are exactly alike are paired."""
LEAST_SIMILARITY = 0.5


def find_renames(changes: list[Change], store: Store) -> dict[str, Change]:
    """For each such file's new path, the deletion."""
    empty = digest_of([])
    deleted = defaultdict(list)
    created = {}
    for change in changes:
        key = (change.before or change.after).content
        if change.kind is Kind.WORK and not change.is_modification and isinstance(key, Digest) and key != empty:
            if change.before:
                deleted[key].append(change)
            else:
                created[change.path] = key
    renames = {name: deleted[key].pop(0) for name, key in created.items() if deleted.get(key)}

    @cache
    def lines(key: Content) -> set[bytes | Content]:
        if 0 < store.size(key) < BLOCK:
            return set(store.read_whole(key).split(b"\n"))
        return {key}  # Too large or not stored, so it is like no other.

    def similarity(old: Content, new: Content) -> float:
        return len(lines(old) & lines(new)) / len(lines(old) | lines(new))

    unpaired = [change for same in deleted.values() for change in same]
    if len(unpaired) * (len(created) - len(renames)) > MOST_PAIRS:
        return renames
    for name, key in created.items():
        if unpaired and name not in renames:
            best = max(unpaired, key=lambda change: similarity(change.before.content, key))
            if similarity(best.before.content, key) >= LEAST_SIMILARITY:
                renames[name] = best
                unpaired.remove(best)
    return renames
