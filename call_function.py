"""The table of coding tools, and the one function that runs every call of the model."""

from functools import partial

from corral.engine.messages import Call
from corral.engine.tools import ToolRegistry, ToolResult
from corral.errors import StateError
from corral.workspace.workspace import Workspace
from functions.edit_file import edit_file
from functions.finish import finish
from functions.get_file_content import get_file_content
from functions.get_files_info import get_files_info
from functions.run_command import run_command
from functions.run_python_file import run_python_file
from functions.search_files import search_files
from functions.write_file import write_file

TOOLS = (
    get_files_info,
    get_file_content,
    search_files,
    write_file,
    edit_file,
    run_python_file,
    run_command,
    finish,
)


def coding_tools(workspace: Workspace) -> ToolRegistry:
    """The workspace is bound here, so it is no argument that the model could set."""
    registry = ToolRegistry()
    for tool in TOOLS:
        registry.register_tool(partial(tool, workspace))
    return registry


def call_function(tools: ToolRegistry, call: Call) -> ToolResult:
    """Run one call. Any failure is a result for the model, except a journal that cannot be kept."""
    return tools.dispatch(call, fatal=(StateError,))
