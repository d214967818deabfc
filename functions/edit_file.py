from corral.errors import Refusal
from corral.text.diff import hunks
from corral.text.edits import NotFound, apply, closest, find_replacements
from corral.text.excerpt import clip
from corral.text.reading import NOT_UTF8, TextFile, shown
from corral.text.syntax import syntax_error
from corral.workspace.workspace import Workspace

SHOWN_CHARACTERS = 3000


def edit_file(workspace: Workspace, file_path: str, old_text: str, new_text: str, replace_all: bool = False) -> str:
    """Replace old_text with new_text in a file, and show the lines that changed.

    Args:
        old_text: Text copied from the file, enough of it to match only once.
        replace_all: Replace every match instead.
    """
    path = workspace.target(file_path)
    name, file = workspace.name(path), TextFile.read(workspace.file(file_path))
    if file.is_legacy and not (old_text + new_text).isascii():
        raise Refusal(f"{NOT_UTF8}. Keep old_text and new_text to ASCII, or use a command that knows its encoding.")
    mask = workspace.mask
    old_text, new_text = mask.reveal(old_text, file.text), mask.reveal(new_text, file.text)
    try:
        replacements = find_replacements(file.text, old_text, new_text, replace_all)
    except NotFound as miss:
        raise Refusal(f"{miss} {closest(mask(file.text), mask(old_text))}") from None
    mask.refuse_to_split(file.text, ((replacement.start, replacement.end) for replacement in replacements))
    text = apply(file.text, replacements)
    if text == file.text:
        raise Refusal("Nothing would change: the file keeps its own line ends and indentation.")

    data, was_seen = file.encode(text), workspace.seen.is_whole(name)
    workspace.write(path, data)
    if was_seen:
        workspace.seen.add(name)
    before, after = (mask(shown(version)).encode(errors="replace") for version in (file.text, text))
    changed = "\n".join(clip(line, 300) for line in b"".join(hunks(before, after)).decode().split("\n")[:-1])
    places = f" in {len(replacements)} places" if len(replacements) > 1 else ""
    return f"Edited {name}{places}.{syntax_error(path, data, workspace.mask)}\n{clip(changed, SHOWN_CHARACTERS)}"
