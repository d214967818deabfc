import pytest

from tests.support import wire

on_both_services = pytest.mark.parametrize("service", [wire.Gemini, wire.Chat], indirect=True)
on_chat = pytest.mark.parametrize("service", [wire.Chat], indirect=True)
