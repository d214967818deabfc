"""The names that a program may rely on."""

from corral.engine.memory import Memory
from corral.engine.tools import ToolRegistry
from corral.errors import AgentError, ConfigurationError, ConversationError, LimitError, ServiceError, ToolError
from corral.library.ai_agent import AIAgent
from corral.library.run_task import run_task

__all__ = [
    "AIAgent",
    "AgentError",
    "ConfigurationError",
    "ConversationError",
    "LimitError",
    "Memory",
    "ServiceError",
    "ToolError",
    "ToolRegistry",
    "run_task",
]
