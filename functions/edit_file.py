from corral.engine.tools import ToolResult
from corral.errors import Refusal
from corral.text.diff import readable_diff
from corral.text.edits import NotFound, apply, closest, find_replacements
from corral.text.excerpt import clip
from corral.text.notebook import as_cells, cells_of, edit_cells
from corral.text.reading import NOT_UTF8, TextFile, shown
from corral.text.syntax import syntax_error
from corral.workspace.workspace import Workspace

SHOWN_CHARACTERS = 3000


def edit_file(
    workspace: Workspace, file_path: str, old_text: str, new_text: str, replace_all: bool = False
) -> ToolResult:
    """Replace old_text with new_text in a file.

    Args:
        old_text: Copied from the file, enough to match only once.
    """
    path = workspace.target(file_path)
    mask = workspace.mask
    name = workspace.name(path)
    file = TextFile.read(workspace.file(file_path))
    if file.is_legacy and not (old_text + new_text).isascii():
        raise Refusal(f"{NOT_UTF8}. Keep old_text and new_text to ASCII, or use a command that knows its encoding.")
    cells = cells_of(file.text) if path.suffix == ".ipynb" else None

    def as_shown(version: str) -> str:
        return mask(as_cells(version) if cells else shown(version))

    old = mask.reveal(old_text, file.text)
    new = mask.reveal(new_text, file.text)
    places = ""
    try:
        if cells:
            text = edit_cells(file.text, cells, old, new, replace_all)
        else:
            replacements = find_replacements(file.text, old, new, replace_all)
            mask.refuse_to_split(file.text, ((replacement.start, replacement.end) for replacement in replacements))
            text = apply(file.text, replacements)
            if len(replacements) > 1:
                places = f" in {len(replacements)} places"
    except NotFound as miss:
        if new.strip() and new in file.text and any(change.path == name for change in workspace.journal.made):
            miss = NotFound(f"{miss} new_text is, so you may have made this edit already.")
        raise Refusal(f"{miss} {closest(as_shown(file.text), old_text)}") from None
    if text == file.text:
        raise Refusal("Nothing would change: the file keeps its own line ends and indentation.")

    data = file.encode(text)
    was_seen = workspace.seen.is_whole(name)
    workspace.write(path, data)
    if was_seen:
        workspace.seen.add(name)
    problem = syntax_error(path, file.encode(file.text), data, mask)
    diff = clip("\n".join(readable_diff(as_shown(file.text), as_shown(text))), SHOWN_CHARACTERS)
    return ToolResult(f"Edited {name}{places}.{problem}\n{diff}", went_well=not problem)
