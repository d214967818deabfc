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


@pytest.mark.parametrize(
    "text",
    ["{", "[]", '{"type": "thing"}', r'{"pattern": "\\p{Nothing}"}', '{"$ref": "URL/schema"}', '{"$ref": "#/missing"}'],
)
def test_a_bad_schema_is_exit_2_and_nothing_is_fetched(corral, text):
    corral.service.pages["/schema"] = Raw(200, {"type": "string"})
    make_files(corral.base, {"schema.json": text.replace("URL", corral.service.url)})

    assert corral.play(say(), flags=FLAGS).code == 2
    assert corral.service.requests == []


@pytest.mark.parametrize("number", ["NaN", "Infinity"])
def test_a_number_that_only_python_reads_does_not_fit(number):
    assert AnswerSchema({"type": "number"}).as_json(number) is None


def test_a_pattern_of_javascript_is_declared_and_quoted_as_it_was_written(corral):
    make_files(corral.base, {"schema.json": json.dumps({"type": "string", "pattern": r"^\p{L}+$"})})

    run = corral.play(finish("R2"), finish("Åse"), flags=FLAGS)

    assert run.out == '"Åse"\n'
    assert r"^\\p{L}+$" in json.dumps(corral.service.requests[0].body["tools"])
    assert r"does not match '^\\p{L}+$'" in corral.service.requests[1].texts[-1]


CAPITALS = {"patternProperties": {r"^\p{Lu}": {"type": "integer"}}}


@pytest.mark.parametrize(
    ("rules", "good", "bad"),
    [
        ({"pattern": r"^[\p{L}\p{N} _\]-]+$"}, "名前 ٣_]-𝒜", "a!"),  # noqa: RUF001
        ({"pattern": r"^[^\p{L}]\P{N}$"}, "1a", "11"),
        ({"pattern": r"^\p{Script=Greek}{2}$"}, "λδ", "ld"),
        ({"pattern": r"^\\p{2}$"}, r"\pp", "pp"),
        ({"pattern": r"^(?<year>\d+)(?<!0)$"}, "2021", "2020"),
        (CAPITALS, {"Å": 1, "å": ""}, {"Å": ""}),
        (CAPITALS | {"additionalProperties": False}, {"Å": 1}, {"å": 1}),
        (CAPITALS | {"unevaluatedProperties": False}, {"Å": 1}, {"å": 1}),
        ({"propertyNames": {"pattern": r"\p{Lu}"}, "additionalProperties": {"$ref": "#"}}, {"Å": {}}, {"Å": {"å": 1}}),
        ({"properties": {"pattern": {"type": "string"}}}, {"pattern": "a"}, {"pattern": None}),
    ],
)
def test_patterns_are_read_as_javascript_reads_them(rules, good, bad):
    schema = AnswerSchema({"$schema": SCHEMA["$schema"], **rules})

    assert schema.as_json(json.dumps(good)) is not None
    assert schema.as_json(json.dumps(bad)) is None
