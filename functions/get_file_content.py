import base64
from pathlib import Path

from corral.engine.messages import Media
from corral.engine.tools import ToolResult
from corral.errors import Refusal
from corral.text.definitions import outline
from corral.text.media import LARGEST_MEDIA, media_type
from corral.text.page import read_page
from corral.text.reading import HOW_TO_CONVERT, NOT_UTF8, read_bytes
from corral.workspace.workspace import Workspace

LARGEST_OUTLINED = 2_000_000


def get_file_content(
    workspace: Workspace, file_path: str, start_line: int = 1, end_line: int | None = None
) -> str | ToolResult:
    """Read a file, or some lines of it. Also shows an image."""
    start_line = max(start_line, 1)
    limit = workspace.limits.characters
    if end_line is not None and end_line < start_line:
        raise Refusal(f"end_line must be at least start_line ({start_line}), or left out to read on to the end.")
    path = workspace.file(file_path)
    kind = media_type(next(read_bytes(path), b""))
    if kind:
        return _attached(workspace, path, kind)
    page = read_page(workspace.read(path), start_line, end_line, limit)
    size = path.stat().st_size
    notes = []
    if "\ufffd" in page.text:
        notes.append(f"[{NOT_UTF8}. {HOW_TO_CONVERT}.]")
    if page.is_line_cut:
        notes.append(
            f"[Line {page.last} is cut at {limit:,} characters. Get the rest with run_command and "
            f"cut -c, or go on with start_line={page.last + 1}.]"
        )
    elif page.more:
        workspace.seen.add(workspace.name(path), start_line, page.last)
        notes.append(
            f"[Lines {start_line}-{page.last} of a file of {size:,} bytes. Go on with start_line={page.last + 1}.]"
        )
    else:
        workspace.seen.add(workspace.name(path), start_line)
    asked_for_all = start_line == 1 and end_line is None
    if asked_for_all and page.more and size <= LARGEST_OUTLINED:
        headers = outline("".join(workspace.read(path)), limit // 4)
        if headers:
            notes.append(f"[Its definitions, by line:]\n{headers}")
    return "\n".join([page.text or "[The file is empty.]", *notes])


def _attached(workspace: Workspace, path: Path, kind: str) -> ToolResult:
    name = workspace.name(path)
    size = path.stat().st_size
    if size > LARGEST_MEDIA:
        raise Refusal(f"{name} is over {LARGEST_MEDIA:,} bytes. Make a smaller copy with a command.")
    media = Media(name, kind, base64.b64encode(b"".join(read_bytes(path))).decode())
    return ToolResult(f"{name} is attached ({kind}, {size:,} bytes).", media=(media,))
