"""Corral's engine and its public library. See docs/library.md."""

from agent.assistant import AIAgent
from agent.coding import run_task
from agent.errors import (
    AgentError,
    ConfigurationError,
    ConversationError,
    LimitError,
    ServiceError,
    ToolError,
)
from agent.memory import Memory
from agent.registry import ToolRegistry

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
