"""A refused request is sent again, plainer, whatever the refusal's words."""

import base64
import json
import os
import random
import re

import pytest

from tests.support import hosted, wire
from tests.support.marks import on_both_services, on_chat, on_every_service
from tests.support.program import make_files
from tests.support.script import Raw, error, finish, read, say, together, write

PNG = b"\x89PNG\r\n\x1a\n" + b"picture" * 30
LONG = "some text\n" * 3000
NO = error(400, "Computer says no.")


def sent(request):
    return json.dumps(request.body)


def has_an_image(request):
    return base64.b64encode(PNG).decode()[:40] in sent(request)


def has_a_thinking_level(request):
    return '"high"' in sent(request).lower()


def refusing(is_bad, *turns, refusal=NO):
    """A turn for every request: the refusal if it is bad, and else the next of these."""
    remaining = iter(turns)
    return lambda request: refusal if is_bad(request) else next(remaining, say())


def dropped(run):
    return [event["what"] for event in run.events if event["type"] == "dropped"]


@on_every_service
def test_an_image_is_left_out_and_both_are_told_and_a_resume_keeps_that(corral):
    corral.files({"shot.png": PNG})

    run = corral.play(then=refusing(has_an_image, read("shot.png")), flags=["--json"])

    assert run.code == 0
    assert dropped(run) == ["shot.png"]
    assert "left out: shot.png" in sent(corral.service.requests[-1])
    assert corral.play(then=refusing(has_an_image), flags=["--resume", "last"]).code == 0
    assert len(corral.service.requests) == 1


@on_chat
def test_an_image_that_is_refused_as_an_unknown_address_is_left_out(corral):
    corral.files({"shot.png": PNG})

    run = corral.play(then=refusing(has_an_image, read("shot.png"), refusal=error(404, "No endpoints found")))

    assert run.code == 0
    assert "Going on without shot.png." in run.err


@on_both_services
def test_of_images_that_are_too_large_together_the_accepted_one_stays(corral):
    corral.files({f"{name}.png": PNG + name.encode() * 30_000 for name in "abc"})
    turns = [read("a.png"), together(read("b.png"), read("c.png"))]

    run = corral.play(
        then=refusing(lambda request: request.size > 90_000, *turns, refusal=error(413)), flags=["--json"]
    )

    assert dropped(run) == ["b.png, c.png"]
    assert has_an_image(corral.service.requests[-1])


@on_every_service
def test_a_thinking_level_is_left_out_from_then_on(corral):
    flags = ["--json", "--thinking", "high"]

    run = corral.play(then=refusing(has_a_thinking_level, write("a", "")), flags=flags)

    assert dropped(run) == ["the thinking level high"]
    assert len(corral.service.requests) == 3
    assert corral.play(then=refusing(has_a_thinking_level), flags=[*flags, "--resume", "last"]).code == 0
    assert len(corral.service.requests) == 1


def test_only_the_change_that_cured_it_is_kept(corral):
    corral.files({"shot.png": PNG})

    corral.play(then=refusing(has_an_image, read("shot.png"), write("a", "")), flags=["--thinking", "high"])

    first, *_, last = corral.service.requests
    assert all(map(has_a_thinking_level, corral.service.requests))
    assert "skip_thought" not in base64.b64decode(last.history[1]["parts"][0]["thoughtSignature"], b"-_").decode(
        "latin1"
    )
    assert last.history[0] == first.history[0]


def test_a_fallback_goes_on_without_the_marks_and_the_level_that_it_refuses(corral):
    def is_bad(request):
        signatures = re.findall(r'"thoughtSignature": "([^"]*)"', sent(request))
        return has_a_thinking_level(request) or base64.urlsafe_b64encode(b"\xfb\xff signed 1").decode() in signatures

    turns = [write("a", ""), error(429, "PerDay")]
    flags = ["--json", "--thinking", "high", "--fallback-model", "gemini-other"]

    run = corral.play(*turns, then=refusing(is_bad, write("b", ""), write("c", "")), flags=flags)

    assert run.code == 0
    assert dropped(run) == ["the thinking level high", "the signatures of earlier replies"]


@on_both_services
def test_a_required_call_is_left_out(corral):
    script = refusing(lambda request: request.requires_a_call, say("I have fixed the file."), finish(done=False))

    run = corral.play(then=script, flags=["--json"])

    assert run.code == 6
    assert dropped(run) == ["the required call"]


@on_every_service
def test_a_full_context_in_unknown_words_is_shortened_and_the_task_stays(corral):
    corral.files(dict.fromkeys("abc", LONG[:10_000]) | {"AGENTS.md": "Use tabs."})
    script = refusing(lambda request: request.size > 30_000, *map(read, "abc"))

    run = corral.play(then=script, flags=["--json"], prompt="count the herons", stdin=b"piped words")

    assert run.code == 0
    assert run.result["iterations"] == 4
    assert dropped(run) == ["a part of the history"]
    last = corral.service.requests[-1]
    assert [text for text in ("count the herons", "piped words", "Use tabs.") if text not in sent(last)] == []
    assert corral.service.results[-1].startswith(LONG[:10_000])


@on_both_services
def test_a_call_that_is_too_large_to_send_back_is_cut_and_the_model_knows_that_it_ran(corral):
    run = corral.play(then=refusing(lambda request: request.size > 20_000, write("big.txt", LONG)))

    assert run.code == 0
    assert (corral.workspace / "big.txt").read_text() == LONG
    assert "big.txt" in corral.service.results[0]


@on_every_service
def test_what_is_part_of_the_task_is_never_left_out_and_is_named(corral):
    corral.files({"AGENTS.md": "Use tabs."})
    make_files(corral.base, {"shot.png": PNG})

    run = corral.play(then=refusing(has_an_image), flags=["--attach", "shot.png"], stdin=b"piped words")

    assert run.code == 4
    assert "were not left out: AGENTS.md, shot.png, stdin." in run.err
    assert all(map(has_an_image, corral.service.requests))


@on_every_service
def test_a_refusal_that_nothing_cures_ends_with_its_first_words_and_changes_nothing(corral):
    run = corral.with_calculator().play(NO, then=error(400, "Later words."), flags=["--thinking", "high"])
    first, *others = corral.service.requests

    assert run.code == 4
    assert "Computer says no." in run.err
    assert "Later words." not in run.err
    assert len(others) == 2
    corral.service.play(say())
    corral("--resume", "last", "--thinking", "high")
    assert corral.service.requests[0].body == first.body


@on_both_services
@pytest.mark.parametrize("cause", [{"details": [{"reason": "API_KEY_INVALID"}]}, {"status": "FAILED_PRECONDITION"}])
def test_a_typed_cause_is_final(corral, cause):
    run = corral.with_calculator().play(then=Raw(400, {"error": cause}), flags=["--thinking", "high"])

    assert run.code == 4
    assert len(corral.service.requests) == 1


@pytest.mark.parametrize("service", [wire.Chat, hosted.Responses, hosted.Messages], indirect=True)
@pytest.mark.parametrize("code", ["content_filter", "billing_error", "model_not_found"])
def test_a_typed_cause_of_another_service_is_final_too(corral, code):
    refusal = Raw(400, {"error": {"type": code, "code": code, "message": "No."}})

    assert corral.with_calculator().play(then=refusal).code == 4
    assert len(corral.service.requests) == 1


def test_nested_instructions_outlast_every_cut(corral):
    corral.files({f"sub/{name}": LONG for name in "abc"} | {"sub/AGENTS.md": "Use tabs here."})

    run = corral.play(then=refusing(lambda request: request.size > 9000, *(read(f"sub/{name}") for name in "abc")))

    assert run.code == 0
    assert {sent(request).count("Use tabs here.") for request in corral.service.requests[1:]} == {1}


def test_nested_instructions_that_are_refused_are_named(corral):
    corral.files({"sub/a": LONG, "sub/AGENTS.md": "Poison. " * 1000})

    run = corral.play(then=refusing(lambda request: "Poison." in sent(request), read("sub/a")))

    assert run.code == 4
    assert "were not left out: sub/AGENTS.md." in run.err


def test_after_a_resume_the_latest_image_is_suspected_first(corral):
    corral.files({"good.png": b"\x89PNG\r\n\x1a\ngood", "bad.png": PNG})
    corral.play(read("good.png"), read("bad.png"), error(429, "PerDay"))

    corral.service.play(then=refusing(has_an_image))
    run = corral("--resume", "last", "--json")

    assert dropped(run) == ["bad.png"]


WORDS = ["model", "not found", "tools", "context length", "per day", "quota", "limit: 0", "image", "太长", "signature"]


@on_every_service
@pytest.mark.parametrize("seed", range(34, 34 + int(os.environ.get("CORRAL_TEST_REFUSALS", 5))))
def test_random_refusals_end_in_an_answer_or_exit_4_and_none_is_sent_twice(corral, seed):
    chance = random.Random(f"{seed} {corral.service.wire.name}")
    limit = chance.choice([3_000, 15_000, 50_000])
    rules = [
        has_an_image,
        has_a_thinking_level,
        lambda request: request.requires_a_call,
        lambda request: request.size > limit,
        lambda request: chance.random() < 0.3,
    ]
    rules = chance.sample(rules, chance.randint(1, 3))
    moves = [read("long.txt"), read("shot.png"), together(read("long.txt"), read("shot.png")), write("new.txt", LONG)]
    turns = iter([*chance.choices(moves, k=chance.randint(0, 4)), say("I have fixed the file.")])
    refused = []

    def respond(request):
        if not any(rule(request) for rule in rules):
            return next(turns, finish())
        refused.append(sent(request))
        return error(chance.choice([400, 400, 413, 422]), " ".join(chance.choices(WORDS, k=6)))

    corral.files({"long.txt": LONG, "shot.png": PNG})
    run = corral.play(then=respond, flags=["--json", *chance.choice([[], ["--thinking", "high"]])], prompt="the heron")

    assert run.code in (0, 4)
    assert len(refused) <= 10 * (run.result["iterations"] + 1)
    assert len(set(refused)) == len(refused)
    assert all("the heron" in sent(request) for request in corral.service.requests)
