from config import MAX_CHARACTERS
from corral.errors import Refusal
from corral.text.edits import refuse_elision
from corral.text.reading import BOM, NEWLINE, NOT_UTF8, TextFile, line_end_at, shown
from corral.text.syntax import syntax_error
from corral.workspace.workspace import Workspace


def write_file(workspace: Workspace, file_path: str, content: str) -> str:
    """Create a file and its directories, or replace a file that you have read whole. Prefer edit_file for changes."""
    path = workspace.target(file_path)
    name, exists = workspace.name(path), path.exists()
    old = TextFile.read(path) if exists else TextFile("")
    if old.is_legacy:
        raise Refusal(f"{NOT_UTF8}. Rewriting it would lose those, so use edit_file.")
    if old.text and not workspace.seen.is_whole(name):
        problem = f"Not written: you have not read all of {name} as it is now."
        if len(old.text) > MAX_CHARACTERS:
            raise Refusal(f"{problem} Use edit_file, or read it to its end first.")
        workspace.seen.add(name)
        raise Refusal(f"{problem} Here it is; write again if you still mean to replace it.\n\n{shown(old.text)}")
    content = workspace.mask.reveal(content, old.text)
    refuse_elision(old.text, content)

    content = content.removeprefix(BOM) if old.bom else content
    data = old.encode(NEWLINE.sub(line_end_at(old.text)[0], content) if NEWLINE.search(old.text) else content)
    workspace.write(path, data)
    workspace.seen.add(name)
    return (
        f"{'Replaced' if exists else 'Created'} {name} ({len(data)} bytes).{syntax_error(path, data, workspace.mask)}"
    )
