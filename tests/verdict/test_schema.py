"""--schema."""

import json

import pytest

from corral import run_task
from corral.verdict.schema import AnswerSchema
from tests.support.marks import on_every_service
from tests.support.program import make_files
from tests.support.script import Raw, finish, say, write

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {"cause": {"$ref": "#/$defs/cause"}, "because": {"$ref": "#"}},
    "required": ["cause"],
    "$defs": {"cause": {"type": "string", "pattern": "^(flaky|bug)$"}},
}
FLAGS = ["--schema", "schema.json"]


@pytest.fixture(autouse=True)
def schema(base):
    make_files(base, {"schema.json": json.dumps(SCHEMA).encode("utf-8-sig")})


@on_every_service
@pytest.mark.parametrize(
    "good", [finish({"cause": "bug"}), finish('{"cause": "bug"}'), say('```json\n{"cause": "bug"}\n```')]
)
def test_errors_go_back_and_the_answer_is_alone_on_stdout(corral, good):
    run = corral.play(finish({"cause": "weather"}), good, flags=FLAGS)

    assert run.code == 0
    assert run.out == '{"cause": "bug"}\n'
    assert "$.cause: 'weather'" in corral.service.requests[1].texts[-1]
    declared = json.dumps(corral.service.requests[0].body["tools"])
    assert "flaky" in declared
    assert "#/properties/answer" in declared
    assert "$schema" not in declared


@pytest.mark.parametrize("limit", [[], ["--max-iterations", "2", "--check", "test -f a"]])
def test_an_answer_that_never_fits_is_never_printed_and_never_exit_0(corral, limit):
    run = corral.play(write("a", ""), then=say("It is a bug."), flags=[*FLAGS, *limit])

    assert run.code == 3
    assert run.out == ""


def test_the_reason_for_giving_up_is_not_passed_off_as_the_answer(corral):
    run = corral.play(finish("There is no log.", done=False), flags=FLAGS)

    assert run.code == 6
    assert run.out == ""
    assert "There is no log." in run.err


def test_it_is_a_value_in_the_result_and_holds_after_a_resume(corral):
    corral.service.play(finish({"cause": "flaky"}), finish({}), finish({"cause": "bug"}))

    assert run_task("go", "calculator", schema="schema.json")["answer"] == {"cause": "flaky"}
    assert run_task("again", "calculator", resume="last")["answer"] == {"cause": "bug"}


@pytest.mark.parametrize("text", ["{", "[]", '{"type": "thing"}', '{"$ref": "URL/schema"}', '{"$ref": "#/missing"}'])
def test_a_bad_schema_is_exit_2_and_nothing_is_fetched(corral, text):
    corral.service.pages["/schema"] = Raw(200, {"type": "string"})
    make_files(corral.base, {"schema.json": text.replace("URL", corral.service.url)})

    assert corral.play(say(), flags=FLAGS).code == 2
    assert corral.service.requests == []


@pytest.mark.parametrize("number", ["NaN", "Infinity"])
def test_a_number_that_only_python_reads_does_not_fit(number):
    assert AnswerSchema({"type": "number"}).as_json(number) is None
