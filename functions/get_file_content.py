from config import MAX_CHARACTERS
from corral.errors import Refusal
from corral.text.page import read_page
from corral.text.reading import HOW_TO_CONVERT, NOT_UTF8
from corral.workspace.workspace import Workspace


def get_file_content(workspace: Workspace, file_path: str, start_line: int = 1, end_line: int | None = None) -> str:
    """Read a text file, or lines start_line to end_line of it. One call gives at most 10,000 characters."""
    start_line = max(start_line, 1)
    if end_line is not None and end_line < start_line:
        raise Refusal(f"end_line must be at least start_line ({start_line}), or left out to read on to the end.")
    path = workspace.file(file_path)
    page = read_page(workspace.read(path), start_line, end_line, MAX_CHARACTERS)
    notes = [f"[{NOT_UTF8}. {HOW_TO_CONVERT}.]"] if "\ufffd" in page.text else []
    if page.torn:
        notes.append(
            f"[Line {page.last} is cut at {MAX_CHARACTERS:,} characters. Get the rest with run_command and "
            f"cut -c, or go on with start_line={page.last + 1}.]"
        )
    else:
        workspace.seen.add(workspace.name(path), start_line, page.last if page.more else None)
        if page.more:
            notes.append(
                f"[Lines {start_line}-{page.last} of a file of {path.stat().st_size:,} bytes. "
                f"Go on with start_line={page.last + 1}.]"
            )
    return "\n".join([page.text or "[The file is empty.]", *notes])
