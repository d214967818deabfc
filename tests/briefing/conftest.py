import pytest

from corral.briefing.briefing import Briefing
from corral.briefing.instructions import Instructions


@pytest.fixture
def brief(tools):
    """The briefing of a new run in the workspace as it is now."""

    def write(prompt="go", context="", window=1_000_000):
        tools.new_run()
        workspace = tools.workspace
        return Briefing(workspace, workspace.files_at_start, Instructions(workspace), window).write(prompt, context)

    return write
