import pytest

from tests.support import hosted, wire

on_both_services = pytest.mark.parametrize("service", [wire.Gemini, wire.Chat], indirect=True)
on_every_service = pytest.mark.parametrize(
    "service", [wire.Gemini, wire.Chat, hosted.Responses, hosted.Messages], indirect=True
)
on_openai_and_anthropic = pytest.mark.parametrize("service", [hosted.Responses, hosted.Messages], indirect=True)
on_openai = pytest.mark.parametrize("service", [hosted.Responses], indirect=True)
on_anthropic = pytest.mark.parametrize("service", [hosted.Messages], indirect=True)
on_chat = pytest.mark.parametrize("service", [wire.Chat], indirect=True)
