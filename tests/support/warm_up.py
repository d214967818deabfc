"""Imported by the process that runs are forked from: do once what is the same in every run."""

import gc
import os

import genai_prices
import jsonschema  # noqa: F401
import pydantic_ai.models.anthropic
import pydantic_ai.models.openai  # noqa: F401
import regex  # noqa: F401
import wcmatch.glob  # noqa: F401

import config  # noqa: F401
import corral.console.interactive
import corral.providers.chat_completions
import corral.sandbox.full
import corral.sandbox.launcher.sockets
import corral.task.perform
from tests.support import forked, machine, wire  # noqa: F401
from tests.support.loopback import Loopback
from tests.support.script import call, say


def double(number: int) -> int:
    """Double a number."""
    return 2 * number


with Loopback(wire.Gemini()) as service:
    os.environ["GOOGLE_GEMINI_BASE_URL"] = service.url
    service.play(call("double", number=1), say())
    agent = corral.AIAgent(api_key="a-key")
    agent.tools.register_tool("double", double)
    agent.chat("go")
genai_prices.calc_price(genai_prices.Usage(), "gemini-2.5-flash", provider_id="google")
system_files = corral.sandbox.tools_in_sight.system_files()
corral.sandbox.tools_in_sight.system_files = lambda: system_files
gc.collect()
gc.freeze()
