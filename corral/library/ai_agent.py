"""AIAgent: a conversation with tools, on the same loop as the command."""

import json
import os
import sys
from dataclasses import dataclass
from functools import cached_property, partial

from corral.engine import saved_conversation
from corral.engine.events import Event
from corral.engine.loop import MAX_ITERATIONS, Loop
from corral.engine.memory import Memory
from corral.engine.messages import Json, Text
from corral.engine.reviewer import Reviewer
from corral.engine.signature import Function
from corral.engine.tools import Answer, ToolRegistry
from corral.engine.trace import describe, printable
from corral.errors import ConfigurationError
from corral.library.builtin_tools import register_builtin_tools
from corral.providers.connect import Connections
from corral.providers.endpoint import Endpoint, find_endpoint
from corral.providers.retry import RetryingModel
from corral.providers.variables import Variables
from corral.secrets.mask import Mask
from corral.verdict.claims import lines_like_calls, opens_with_call

SYSTEM_PROMPT = "You are a careful assistant. Use a tool when it is surer than you are, and answer briefly."
CALL_AS_TEXT = "That call came as text, and was not run. Make it through the tool interface, or give your answer again."


class AIAgent:
    def __init__(
        self,
        api_key: str | None = None,
        model: str | None = None,
        system_prompt: str | None = None,
        max_tokens: int | None = None,
        *,
        base_url: str | None = None,
        max_iterations: int = MAX_ITERATIONS,
    ) -> None:
        if max_iterations < 1:
            raise ConfigurationError("max_iterations must be at least 1.")
        self._find_endpoint = partial(find_endpoint, model=model, key=api_key, base_url=base_url, max_tokens=max_tokens)
        self.system_prompt = SYSTEM_PROMPT if system_prompt is None else system_prompt
        self.max_iterations = max_iterations
        self._connections = Connections()
        self.memory = Memory()
        self.tools = ToolRegistry()
        register_builtin_tools(self.tools)

    def add_tool(
        self,
        name: str | Function | None = None,
        function: Function | None = None,
        description: str | None = None,
        parameters: Json | None = None,
    ) -> None:
        """Add a tool. Given a typed function alone, derive the rest."""
        self.tools.register_tool(name, function, description, parameters)

    def chat(self, message: str, verbose: bool = False) -> str:
        """Return the model's answer, or raise an AgentError. `verbose` traces the work on stderr."""
        if not isinstance(message, str) or not message.strip():
            raise ConfigurationError("The message is empty, or not text.")
        system = self.system_prompt
        if self.memory.facts:
            facts = f"Facts to remember: {json.dumps(self.memory.facts, ensure_ascii=False)}"
            system = f"{system}\n\n{facts}" if system else facts
        emit = _trace if verbose else lambda event: None
        model = RetryingModel([self._endpoint], self._connections, emit, Mask([self._endpoint.key]))
        tools = self.tools.get_tool_definitions()
        reviewer = _CallAsTextReviewer([tool["name"] for tool in tools])
        loop = Loop(model, system, tools, self.tools.dispatch, self.memory, emit, reviewer, self.max_iterations)
        before = list(self.memory.messages)
        try:
            return loop.run([Text(message)])
        except BaseException:
            if loop.has_run_calls:  # The tools have acted, so the model must remember it.
                self.memory.close_calls()
            else:
                self.memory.messages = before
            raise

    def get_history(self, last_n: int | None = None) -> list[Json]:
        return self.memory.get_history(last_n)

    def clear_memory(self) -> None:
        """Forget the history. Facts stay."""
        self.memory.clear_history()

    def save_conversation(self, path: str | os.PathLike[str]) -> None:
        saved_conversation.save(self.memory, path)

    def load_conversation(self, path: str | os.PathLike[str]) -> None:
        saved_conversation.load(self.memory, path)

    @cached_property
    def _endpoint(self) -> Endpoint:
        """Looked for at the first message, so that the tools and the memory work with no key."""
        return self._find_endpoint(Variables())


@dataclass
class _CallAsTextReviewer(Reviewer):
    """Asks once about an answer that starts like a call. Whatever comes then is the answer."""

    tools: list[str]
    _has_asked: bool = False

    def objection_to_answer(self, answer: Answer) -> str | None:
        line = next(lines_like_calls(answer.text, self.tools), None)
        if line and opens_with_call(answer.text, line) and not self._has_asked:
            self._has_asked = True
            return CALL_AS_TEXT
        return None


def _trace(event: Event) -> None:
    text = describe(event)
    if text:
        print(printable(text), file=sys.stderr)
