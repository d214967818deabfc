"""The one way to write a file: all of it or none of it, whenever the process dies."""

import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def draft_of(path: str) -> str:
    """Where `path` is prepared. The name is fixed, so that undo can remove what a kill left behind."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".corral-{zlib.crc32(os.fsencode(name)):08x}.tmp")


def write_atomically(path: str | os.PathLike[str], chunks: Iterable[bytes], mode: int = 0o600) -> None:
    """Replace whatever is at `path`. A link there is replaced too, never followed."""
    with replacing(path) as draft:
        write_new(draft, chunks)
        _keep_owner(path, draft)
        os.chmod(draft, mode)


def write_new(path: str, chunks: Iterable[bytes]) -> None:
    """For a file that nothing reads until it is whole. A file object would cost more than a small file's write."""
    descriptor = os.open(path, CREATE_FLAGS, 0o600)
    try:
        for chunk in chunks:
            written = 0
            while written < len(chunk):
                written += os.write(descriptor, chunk[written:])
    finally:
        os.close(descriptor)


def copy_into_place(source: str, path: str) -> None:
    """With its mode and times."""
    with replacing(path) as draft:
        shutil.copy2(source, draft)


def link_into_place(source: str, path: str) -> None:
    with replacing(path) as draft:
        os.link(source, draft)
    with suppress(FileNotFoundError):  # A rename does nothing if both are names of one file.
        os.unlink(draft)


@contextmanager
def replacing(path: str | os.PathLike[str], draft: str = "") -> Iterator[str]:
    """Gives a free name. The file that is made there takes the place of `path`."""
    draft = draft or draft_of(os.fspath(path))
    with suppress(FileNotFoundError):
        os.unlink(draft)
    try:
        yield draft
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def _keep_owner(path: str | os.PathLike[str], draft: str) -> None:
    if hasattr(os, "chown"):
        with suppress(FileNotFoundError, PermissionError):
            old = os.lstat(path)
            os.chown(draft, old.st_uid, old.st_gid)


def umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask
