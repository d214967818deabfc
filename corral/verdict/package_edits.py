"""Changes among installed packages that no installer made. With one, a test runner could be made to pass anything."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from corral.errors import Refusal
from corral.files.kinds import Kind
from corral.journal.changes import Change, by_path, file_changes, overall
from corral.journal.journal import Journal
from corral.journal.version import digest_of_file
from corral.text.reading import all_bytes

NODE_PACKAGE = re.compile(r"(.*node_modules/(?:@[^/]+/)?[^./][^/]*)/")
NPM_STATE = ".package-lock.json"
PNPM_STATE = ".modules.yaml"
IN_A_PYTHON_PACKAGE = re.compile(r"site-packages/(?!_virtualenv|[^/]*\.(dist|egg)-info/)")
"""No RECORD lists those exceptions: the start-up files of a new environment, and the metadata of packages."""


def package_edits(journal: Journal) -> Iterator[Change]:
    root = journal.state.root
    histories = by_path(change for change in journal.changes if change.kind is Kind.INSTALLED)
    records = [all_bytes(root / name) for name in histories if name.endswith(".dist-info/RECORD")]
    recorded_digests = set(re.findall(rb"sha256=([\w-]+)", b"\n".join(records)))
    for path, history in histories.items():
        change = overall(history)
        if not file_changes([change]):
            continue
        package = NODE_PACKAGE.match(path)
        if package:
            # JavaScript's installers write their own state, and a package's manifest as often as its files.
            has_written_state = any(f"{change.area}/{name}" in histories for name in (NPM_STATE, PNPM_STATE))
            may_have_run = has_written_state or not (root / change.area / NPM_STATE).exists()
            writes_of_manifest = histories.get(f"{package[1]}/package.json", ())
            by_installer = may_have_run and len(writes_of_manifest) >= len(history)
        elif not IN_A_PYTHON_PACKAGE.search(path):
            continue
        elif change.after:
            # Python's installers list each file with its digest, in the package's RECORD.
            by_installer = not change.after.is_file or _digest_as_recorded(root / path) in recorded_digests
        else:
            by_installer = bool(records)  # A deletion is an installer's if one has run at all.
        if not by_installer:
            # Of a file that this run installed and then edited, only the edit counts.
            yield change if change.before else history[-1]


def _digest_as_recorded(path: Path) -> bytes | None:
    with suppress(OSError, Refusal):
        return base64.urlsafe_b64encode(bytes.fromhex(digest_of_file(str(path)))).rstrip(b"=")
    return None
