from corral.engine.tools import ToolResult
from corral.errors import Refusal
from corral.text.edits import refuse_elision
from corral.text.notebook import cells_of
from corral.text.reading import BOM, NEWLINE, NOT_UTF8, TextFile, line_end_at, shown
from corral.text.syntax import syntax_error
from corral.workspace.workspace import Workspace


def write_file(workspace: Workspace, file_path: str, content: str) -> ToolResult:
    """Create a file, or replace one that you have seen whole."""
    path = workspace.target(file_path)
    name = workspace.name(path)
    verb = "Replaced" if path.exists() else "Created"
    old = TextFile.read(path) if path.exists() else TextFile("")
    if old.is_legacy:
        raise Refusal(f"{NOT_UTF8}. Rewriting it would lose those, so use edit_file.")
    if path.suffix == ".ipynb" and cells_of(content) is None:
        raise Refusal("That is not a notebook's JSON. To change a cell, use edit_file on the text that it shows.")
    if old.text and not workspace.seen.is_whole(name):
        problem = f"Not written: you have not read all of {name} as it is now."
        if len(old.text) > workspace.limits.characters:
            raise Refusal(f"{problem} Use edit_file, or read it to its end first.")
        workspace.seen.add(name)
        raise Refusal(f"{problem} Here it is; write again if you still mean to replace it.\n\n{shown(old.text)}")
    content = workspace.mask.reveal(content, old.text)
    refuse_elision(old.text, content)

    if old.bom:
        content = content.removeprefix(BOM)
    if NEWLINE.search(old.text):
        line_end, _ = line_end_at(old.text)
        content = NEWLINE.sub(line_end, content)
    data = old.encode(content)
    workspace.write(path, data)
    workspace.seen.add(name)
    problem = syntax_error(path, old.encode(old.text), data, workspace.mask)
    return ToolResult(f"{verb} {name} ({len(data)} bytes).{problem}", went_well=not problem)
