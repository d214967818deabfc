from corral.engine.tools import Answer, ToolResult
from corral.errors import Refusal
from corral.workspace.workspace import Workspace


def finish(workspace: Workspace, answer: str, done: bool = True, changed: bool | None = None) -> ToolResult:
    """End the run. This edits nothing: call edit_file first. done=false means that you could not do the task."""
    if not answer.strip():
        raise Refusal("The answer is empty.")
    return ToolResult("Noted.", answer=Answer(answer, done, changed))
