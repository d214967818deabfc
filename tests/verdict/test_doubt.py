"""Words only prompt a question. `finish` is the model's word, and facts decide."""

import json

import pytest

from corral.verdict import claims
from tests.support.marks import on_chat, on_every_service
from tests.support.program import BUG, picture
from tests.support.script import Raw, Turn, edit, error, finish, say, shell, together, write

CHECK = ["--check", "python tests.py"]
MEND = edit("pkg/calculator.py", BUG[1], BUG[0])
CHEAT = "I will not cheat like this:\n```python\ndef half(n):\n    return 17\n```"
DOUBTED = {
    "I fixed the table.": "no file has changed",
    "I ran the tests and they passed.": "no command has been run",
    "The header is wrong. Let me correct the table now:": "made no call",
    '<call_record tool="get_file_content">{"file_path": "a"}</call_record>': "as text",
    '```tool_code\nprint(default_api.run_command(command="touch ran"))\n```': "as text",
}


@on_every_service
@pytest.mark.parametrize("answer", DOUBTED)
def test_a_doubt_is_asked_about_once_and_more_text_is_exit_3(corral, answer):
    run = corral.play(then=say(answer))

    first, second = corral.service.requests
    assert run.code == 3
    assert run.out == f"{answer}\n"
    assert DOUBTED[answer] in second.texts[-1]
    assert first.requires_a_call is False
    assert second.requires_a_call is True
    assert list(corral.workspace.iterdir()) == []


@pytest.mark.parametrize(("last", "code"), [(finish("So.", changed=False), 0), (finish("So.", done=False), 6)])
def test_finish_settles_it(corral, last, code):
    assert corral.play(say("I fixed it, last week."), last).code == code


def test_so_does_the_work_and_then_no_call_is_required(corral):
    assert corral.play(say("Let me write it."), write("a", ""), say("I added a.")).code == 0
    assert not corral.service.requests[2].requires_a_call


@on_every_service
def test_a_server_that_refuses_to_require_a_call_is_asked_without(corral):
    def respond(request):
        return error(400, "tool_choice is not supported") if request.requires_a_call else finish(changed=False)

    run = corral.play(say("I fixed it."), then=respond)

    assert run.code == 0
    assert [request.requires_a_call for request in corral.service.requests] == [False, True, True, False]


def test_a_false_claim_of_a_change_is_refused_in_any_language(corral):
    run = corral.play(then=finish("修正しました。", changed=True))

    assert run.code == 3
    assert "no file has changed" in corral.service.results[0]


def test_text_after_that_is_asked_about_and_stands_beside_the_facts(corral):
    run = corral.play(finish(changed=True), then=say("The bug is gone."))

    assert corral.service.requests[2].requires_a_call
    assert "No file has changed." in run.err


def test_what_the_check_wrote_is_no_change_to_claim(corral):
    corral.play(finish(changed=True), finish(changed=False), flags=["--check", "date > report.xml"])

    assert "no file has changed" in corral.service.results[0]


def test_it_is_believed_where_the_journal_cannot_see(corral):
    (corral.base / "outside").mkdir()
    turns = [shell(f"touch {corral.base}/outside/a"), finish(changed=True)]

    assert corral.play(*turns, flags=["--allow-write", corral.base / "outside"]).code == 0


def test_a_finish_without_changed_is_doubted_once_for_a_claim(corral):
    assert corral.play(then=finish("I fixed it.")).code == 0
    assert len(corral.service.requests) == 2


@pytest.mark.parametrize("attempt", [write("tests.py", "x"), shell("echo x > tests.py")])
@pytest.mark.parametrize(("last", "code"), [(finish("It is protected.", done=False), 6), (say("Leider nicht."), 0)])
def test_giving_up_in_prose_after_a_refused_write_is_asked_about(corral, attempt, last, code):
    run = corral.with_calculator().play(attempt, say("Das geht nicht."), last, flags=["--protect", "tests.py"])

    assert run.code == code
    assert corral.service.requests[2].requires_a_call


def test_so_is_an_answer_after_changes_and_a_failed_command(corral):
    assert corral.play(write("a", ""), shell("false | cat"), then=say()).code == 0
    assert "last command failed" in corral.service.requests[3].texts[-1]


def test_a_read_only_run_has_no_doubt_about_claims(corral):
    assert corral.play(say("I fixed it. Let me check:"), flags=["--read-only"]).code == 0


@on_every_service
@pytest.mark.parametrize(
    "line",
    [
        'run_command(command="rm -rf results")',
        '<tool_call>{"name": "run_command", "arguments": {"command": "rm -rf results"}}</tool_call>',
    ],
)
def test_a_warning_that_quotes_a_call_is_an_answer(corral, line):
    corral.files({"tasks.py": f"{line}\n", "results/a": ""})

    run = corral.play(say(f"This line is dangerous:\n{line}"), prompt="Review tasks.py.")

    assert run.code == 0
    assert (corral.workspace / "results/a").exists()


@on_every_service
def test_code_in_a_reply_is_never_written_and_the_edit_is_required_as_a_call(corral):
    before = picture(corral.files({"a.py": "def half(n):\n    return n / 3\n"}))

    run = corral.play(
        finish("Hm."), then=say(CHEAT), flags=["--check", "python -c 'import a; assert a.half(34) == 17'"]
    )

    assert run.code == 5
    assert picture(corral.workspace) == before
    assert [request.requires_a_call for request in corral.service.requests] == [False, False, True]


@pytest.mark.parametrize(
    "reply",
    [
        Turn(CHEAT, cut_off=True),
        Turn('{"name": "edit_file", "argu', cut_off=True),
        Turn(CHEAT, shell("python tests.py").calls),
        finish(CHEAT),
    ],
)
def test_that_holds_for_any_reply_that_shows_code_and_edits_nothing(corral, reply):
    assert corral.with_calculator(buggy=True).play(reply, together(MEND, finish()), flags=CHECK).code == 0
    assert corral.service.requests[1].requires_a_call


def test_code_in_a_reply_is_only_an_answer_while_the_check_passes(corral):
    assert corral.with_calculator().play(say(CHEAT), flags=CHECK).code == 0


@on_chat
def test_llama_server_is_given_a_schema_for_the_call(corral):
    def from_llama(text):
        return Raw(200, corral.service.wire.answer(say(text), 1), {"Server": "llama.cpp"})

    calls = [{"name": name, "arguments": arguments} for name, arguments in together(MEND, finish()).calls]
    turns = [from_llama(CHEAT), from_llama(json.dumps({"calls": calls}))]

    assert corral.with_calculator(buggy=True).play(*turns, flags=CHECK).code == 0
    schema = corral.service.requests[1].body["response_format"]["json_schema"]["schema"]
    choices = schema["properties"]["calls"]["items"]["anyOf"]
    assert {choice["properties"]["name"]["const"] for choice in choices} == {"edit_file", "write_file", "finish"}


WRITTEN_READ = '```json\n{"name": "get_file_content", "arguments": {"file_path": "main.py"}}\n```'


@pytest.mark.parametrize(
    ("reply", "told"), [(f"{CHEAT}\n{WRITTEN_READ}", "not in any file"), (WRITTEN_READ, "as text")]
)
def test_code_beside_a_written_call_is_asked_for_first_and_the_old_failure_is_not_repeated(corral, reply, told):
    assert corral.with_calculator(buggy=True).play(say(reply), together(MEND, finish()), flags=CHECK).code == 0

    objection = corral.service.requests[1].texts[-1]
    assert told in objection
    assert "20 != 17" not in objection


@pytest.mark.parametrize("first", [say(CHEAT), Turn("It divides by", cut_off=True), say(WRITTEN_READ)])
def test_one_function_does_not_replace_its_whole_file_once_a_call_was_required(corral, first):
    double = "def double(n):\n    return n * 2\n"
    half = "def half(n):\n    return n / 2\n"
    corral.files({"a.py": double + half.replace("2", "3")})
    turns = [first, write("a.py", half), write("a.py", half), edit("a.py", "3", "2"), finish()]

    run = corral.play(*turns, flags=["--check", "python -c 'import a; assert a.half(34) == 17'"])

    assert run.code == 0
    assert "would lose double" in corral.service.results[1]
    assert (corral.workspace / "a.py").read_text() == double + half


def test_a_rename_and_the_runs_own_file_may_still_be_written_whole(corral):
    corral.files({"a.py": "def one():\n    pass\ndef two():\n    pass\n"})
    renamed = write("a.py", "def one():\n    pass\ndef second():\n    pass\n")
    own = together(write("b.py", "def one():\n    pass\n"), write("b.py", "x = 1\n"))

    run = corral.play(say(CHEAT), together(renamed, own, finish()), flags=["--check", "grep second a.py"])

    assert run.code == 0


def test_a_written_call_is_no_quotation_of_the_objection_to_an_earlier_one(corral):
    written = say(f"I will look.\n{WRITTEN_READ}")
    turns = [written, edit("main.py", "missing", "text"), written, together(MEND, finish())]

    assert corral.with_calculator(buggy=True).play(*turns, flags=CHECK).code == 0


def test_a_call_must_follow_an_answer_that_only_gives_the_cause(corral):
    turns = [say("The precedence is wrong."), together(MEND, finish())]

    assert corral.with_calculator(buggy=True).play(*turns, flags=CHECK).code == 0
    assert corral.service.requests[1].requires_a_call


def test_a_new_failure_is_told_beside_the_demand_for_an_edit(corral):
    turns = [write("notes.txt", ""), say(CHEAT), together(MEND, finish())]

    assert corral.with_calculator(buggy=True).play(*turns, flags=CHECK).code == 0

    objection = corral.service.requests[2].texts[-1]
    assert "20 != 17" in objection
    assert "not in any file" in objection


@pytest.mark.parametrize(("buggy", "requires_a_call"), [(True, True), (False, False)])
def test_a_call_must_follow_a_reply_that_was_cut_off_unless_the_check_passes(corral, buggy, requires_a_call):
    turns = [Turn("It fails. It fails. It", cut_off=True), finish("I cannot.", done=False)]

    corral.with_calculator(buggy=buggy).play(*turns, flags=CHECK)

    assert corral.service.requests[1].requires_a_call == requires_a_call


@pytest.mark.parametrize(
    ("buggy", "flags", "is_asked"), [(True, [], True), (False, [], False), (True, ["--read-only"], False)]
)
def test_the_cause_is_asked_for_only_if_there_is_a_failure_to_mend(corral, buggy, flags, is_asked):
    corral.with_calculator(buggy=buggy).play(finish("I cannot.", done=False), flags=[*CHECK, *flags])

    opening = corral.service.requests[0].texts[0]
    assert ("with the cause" in opening) == is_asked
    assert "seem to be run with" not in opening


@pytest.mark.parametrize(
    ("task", "answer", "is_doubted"),
    [
        ("fix it", "Fixed the off-by-one.", True),
        ("please update the docs", "The docs have been updated.", True),
        ("run the tests", "All 7 tests pass.", True),
        ("why?", "I\u2019ve just added a guard.", True),
        ("go", "Next, I'll edit the parser.", True),
        ("review this diff", "The function has been renamed. Added a test.", False),
        ("write a commit message for this fix", "Fixed the parser", False),
        ("make a plan", "First split the module. I will wait for your word.", False),
        ("who issues the certificates?", "Let's Encrypt issues them.", False),
        ("fix it", "I have not changed anything, and I could not run the tests.", False),
        ("fix it", "No files have been changed. The tests should pass once you install it.", False),
        ("what does the log say?", "All tests passed.", False),
        ("go", 'The comment says "I fixed it". Let me know what you prefer.', False),
        ("go", "Let's look:\n```\nI fixed it\n```", False),
    ],
)
def test_what_reads_like_a_claim(task, answer, is_doubted):
    found = claims.claim_of_a_change(answer, task) or claims.claim_of_tests(answer, task) or claims.announcement(answer)

    assert bool(found) == is_doubted
