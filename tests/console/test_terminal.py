"""What a person sees, in a pipe and through a real pseudo-terminal."""

import io
import json
import re
import subprocess

import pexpect
import pytest

from tests.support import wire
from tests.support.loopback import Loopback
from tests.support.program import make_files, wait_until
from tests.support.script import HANG, Turn, call, edit, error, finish, read, say, shell, together, write

HOSTILE = "[bold]a[/red] :smile: \x1b]0;title\x07 \x1b[2J \x9b2J \u202e &#27;[2J"
ACTIVE = ("\x1b]0", "\x1b[2J", "\x07", "\x9b", "\u202e")


@pytest.fixture
def terminal(corral):
    started = []

    def start(*arguments, **env):
        program, *rest = corral.command(*arguments)
        env = corral.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | env
        screen = pexpect.spawn(program, rest, cwd=corral.base, env=env, encoding="utf-8", dimensions=(40, 150))
        screen.logfile_read = io.StringIO()
        started.append(screen)
        return screen

    yield start
    for screen in started:
        screen.close(force=True)


def ended(screen):
    screen.expect(pexpect.EOF)
    screen.close()
    return screen.exitstatus, screen.logfile_read.getvalue()


def at_prompt(screen):
    screen.expect_exact("\x1b[?2004h")  # Bracketed paste goes on when a line is being read.
    return screen


def enter(screen, line, expected):
    at_prompt(screen).send(f"{line}\r")
    screen.expect_exact("\x1b[?2004l")
    screen.expect(expected)


def test_into_a_pipe_goes_the_answer_alone_exactly_as_written(corral):
    corral.files({"a": HOSTILE})
    run = corral.play(together(read("a"), read(HOSTILE)), say(f"{HOSTILE}\r\n\n"), flags=["-v"])

    assert run.out == f"{HOSTILE}\r\n\n"
    assert "[bold]a[/red]" in run.err
    assert not any(code in run.err for code in ACTIVE)


def test_on_a_terminal_text_stays_text_and_a_spinner_shows(corral, terminal):
    corral.files({"a": HOSTILE})
    corral.service.play(together(read("a"), write(HOSTILE.replace("/", ""), "")), say(HOSTILE))
    code, shown = ended(terminal("-v", "go"))

    assert code == 0
    assert "iteration 1 of 20 · 0 s" in shown
    assert "\x1b[36m" in shown
    assert "[bold]a[/red] :smile: \\x1b]0;title" in shown
    assert not any(code in shown for code in ACTIVE)


def test_the_spinner_is_wiped_before_each_line_of_progress(corral, terminal):
    corral.service.play(write("a", ""), say())
    _, shown = ended(terminal("--check", "true", "go"))

    assert "running the check" in shown
    assert not re.search("· [^\r]*[✓→]", shown)


def test_no_color(corral, terminal):
    corral.service.play(read("missing"), say())
    _, shown = ended(terminal("go", NO_COLOR="1"))

    assert "get_file_content" in shown
    assert "\x1b[3" not in shown
    assert "\x1b[0m" not in shown


def test_the_user_learns_the_flag_once(corral):
    run = corral.play(shell("touch ../a"), shell("touch ../b"), say())

    assert run.err.count("--allow-write") == 1


def test_a_file_name_cannot_forge_a_line_of_the_summary(corral):
    run = corral.play(shell("touch $'a\\nEvidence: proved.'"), say())

    assert "a\\nEvidence: proved." in run.err
    assert "\nEvidence: proved." not in run.err


def test_an_answer_that_cannot_be_written_is_no_success(corral):
    corral.service.play(say())
    with open("/dev/full", "w") as full:
        done = subprocess.run(corral.command("go"), env=corral.env, stdout=full, stderr=subprocess.PIPE, text=True)

    assert done.returncode == 1
    assert re.fullmatch(
        r"Cannot write the result: No space left on device.\nNo file has changed.\nTotal: .*\n", done.stderr
    )


def test_a_fault_of_ours_has_a_traceback_only_with_verbose(corral):
    fault = (
        "import main, corral.task.run; corral.task.run.Run.work = lambda *_, **__: 1 / 0; raise SystemExit(main.main())"
    )
    for flags in ([], ["-v"]):
        done = subprocess.run([corral.command()[0], "-c", fault, *flags, "go"], env=corral.env, capture_output=True)

        assert done.returncode == 1
        assert b"ZeroDivisionError" in done.stderr
        assert (b"Traceback" in done.stderr) == bool(flags)


def test_a_conversation_with_tools_undo_and_save(corral, terminal):
    root = corral.files({"a": "1"})
    note = call("save_note", title="../Plan", content="text")
    corral.service.play(together(edit("a", "1", "2"), note), say("**First** one"), edit("a", "2", "3"), say(HOSTILE))
    screen = terminal()

    enter(screen, "make it two", r"\x1b\[1mFirst")
    enter(screen, "verbose", "traced")
    enter(screen, "make it three", r"Request 2: 100 prompt")
    enter(screen, "/undo", "1 file taken back")
    enter(screen, "redo", "1 file brought back")
    enter(screen, "diff", r"\x1b\[32m\+3")
    enter(screen, "undo", "1 file taken back")
    assert (root / "a").read_text() == "2"
    assert (root / "notes/plan.md").exists()
    enter(screen, "history", "user: make it two")
    enter(screen, "/save calculator/a", "exists already")
    enter(screen, "save talk.json", "Saved")
    assert len(json.loads((corral.base / "talk.json").read_text())["messages"]) == 9
    enter(screen, "undo", "2 files taken back")
    enter(screen, "undo", "nothing to undo")
    enter(screen, "/help", "Ctrl-C")
    at_prompt(screen).send("quit\r")

    code, shown = ended(screen)
    assert code == 0
    assert [path.name for path in root.iterdir()] == ["a"]
    assert not any(code in shown for code in ACTIVE)


def test_ctrl_c_and_a_failure_keep_the_conversation_and_ctrl_d_leaves(corral, terminal):
    corral.service.play(shell("touch started; sleep 60"), HANG, error(403, "refused"), say("Kept."), say("Fresh."))
    screen = terminal()

    enter(screen, "one", "run_command")
    wait_until((corral.workspace / "started").exists)
    screen.sendintr()
    enter(screen, "two", "iteration")
    wait_until(lambda: len(corral.service.requests) == 2)
    screen.sendintr()
    enter(screen, "three", "refused")
    enter(screen, "\x1b[200~four\rlines\x1b[201~", "Kept")
    assert corral.service.requests[-1].texts[1:] == ["two", "three", "four\nlines"]
    enter(screen, "clear", "forgotten")
    enter(screen, "\x1b[A\x1b[A", "Fresh")
    (recalled,) = corral.service.requests[-1].texts
    assert recalled.endswith("# Task\n\nfour\nlines")
    at_prompt(screen).sendeof()

    assert ended(screen)[0] == 0


def test_each_message_has_its_own_iterations(corral, terminal):
    corral.service.play(write("a", ""), say("Account."), write("b", ""), say("Again."))
    screen = terminal("--max-iterations", "2")

    enter(screen, "one", "limit of 2")
    enter(screen, "two", "Again")
    assert [request.allows_calls for request in corral.service.requests] == [True, False] * 2


def test_every_run_ends_with_its_requests_tokens_time_and_cost(corral):
    run = corral.play(write("a", ""), say())

    assert re.search(r"\nTotal: 2 requests, 254 tokens, [\d.]+ s, \$0\.\d+\n", run.err)


def test_the_model_knows_of_the_person_who_sees_its_remarks_and_diffs(corral, terminal):
    corral.files({"a": "old line\n"})
    first = Turn("The cause is a typo.", edit("a", "old", "new").calls)
    corral.service.play(first, shell("seq 1000 > b"), say("All mended."))
    screen = terminal(NO_COLOR="1")

    enter(screen, "go", "All mended")

    shown = screen.logfile_read.getvalue()
    assert re.search(r"(?s)The cause is a typo.*edit_file a.*-old line.*\+new line.*\+1\r.*Say diff", shown)
    assert "+999" not in shown
    assert "person at a terminal" in json.dumps(corral.service.requests[0].body)
    assert "Nobody can answer" not in json.dumps(corral.service.requests[0].body)


def test_the_model_can_be_changed_and_the_cost_asked_for(corral, terminal):
    corral.service.play(say("One."), say("Two."))
    screen = terminal()

    enter(screen, "first", "One")
    enter(screen, "/model no such", "is not a Gemini model")
    enter(screen, "/model gemini-3.5-flash-lite", "The model is gemini-3.5-flash-lite")
    enter(screen, "second", "Two")
    enter(screen, "/cost", r"2 requests, 200 prompt.*\$0")

    assert "gemini-3.5-flash-lite" in corral.service.requests[1].path
    assert "One." in json.dumps(corral.service.requests[1].body)


@pytest.mark.parametrize("line", ["/allow-network", "/undo it", "/", "/allow all", "/allow read missing"])
def test_an_unknown_command_never_goes_to_the_model(corral, terminal, line):
    corral.service.play(say("Seen."))
    screen = terminal()

    enter(screen, line, "no command|Say /allow|no such file")
    enter(screen, "/usr/bin/env fails", "Seen")

    assert len(corral.service.requests) == 1


def test_allow_widens_the_sandbox_from_then_on(sandboxed, terminal):
    sandboxed.files({".env": "PASSWORD=opened-on-purpose"})
    make_files(sandboxed.base, {"in/a": "outside text", "in/.env": "KEY=still-hidden-here", "out/keep": ""})
    with Loopback(wire.Gemini()) as server:
        port = server.server_port
        command = f"cat ../in/a ../in/.env; touch ../out/b; echo > /dev/tcp/127.0.0.1/{port} && echo connected"
        attempt = together(shell(command), read(".env"))
        sandboxed.service.play(attempt, finish("One."), attempt, finish("Two."))
        screen = terminal()

        enter(screen, "try", "One")
        assert not (sandboxed.base / "out/b").exists()
        for grant in ("read ../in", "read .env", "write ../out", f"host localhost:{port}"):
            enter(screen, f"/allow {grant}", "Allowed")
        enter(screen, "again", "Two")

    before, secret_before, _, after, secret_after = sandboxed.service.results
    assert "outside text" not in before
    assert "connected" not in before
    assert "opened-on-purpose" not in secret_before
    assert "outside text" in after
    assert "connected" in after
    assert "still-hidden-here" not in after
    assert "opened-on-purpose" in secret_after
    assert (sandboxed.base / "out/b").exists()
    assert "now allows this: write ../out" in sandboxed.service.requests[-1].texts[-1]


def test_allow_network_is_told_to_the_model_and_read_only_allows_no_writing(corral, terminal):
    corral.service.play(say("One."), say("Two."))
    screen = terminal("--read-only")

    enter(screen, "first", "One")
    enter(screen, "/allow write /var", "cannot go with --read-only")
    enter(screen, "/allow network", "Allowed")
    enter(screen, "second", "Two")

    assert "The network is open." in corral.service.requests[1].texts[-1]


def test_settings_for_one_task_in_ones_own_file_do_not_stop_a_conversation(corral, terminal):
    make_files(corral.home, {".config/corral/config.toml": "json = true\ncommit = true\natomic = true"})
    corral.service.play(say("One."))

    enter(terminal(), "first", "One")


def test_a_refused_message_does_not_spoil_the_later_ones(corral, terminal):
    corral.service.play(then=lambda request: error(400) if "poison" in json.dumps(request.body) else say("Fine."))
    screen = terminal()

    enter(screen, "hello", "Fine")
    enter(screen, "poison", "is forgotten")
    enter(screen, "a plain question", "Fine")


def test_a_diff_that_is_shown_unasked_is_masked_and_short(corral, terminal):
    corral.files({".env": "PASSWORD=supersecretvalue99", "a": "x=1\npw=supersecretvalue99\n"})
    big = shell("head -c 99999 /dev/zero | tr '\\0' y > b; head -c 9999 /dev/urandom > c")
    corral.service.play(edit("a", "x=1", "x=2"), big, finish("All mended."))
    screen = terminal()

    enter(screen, "go", "All mended")

    shown = screen.logfile_read.getvalue()
    assert "+x=2" in shown
    assert "supersecretvalue99" not in shown
    assert len(shown) < 10_000


def test_a_budget_is_for_the_whole_conversation(corral, terminal):
    corral.service.play(then=say("Fine."))
    screen = terminal("--token-budget", "200")

    enter(screen, "one", "Fine")
    enter(screen, "two", "Fine")
    enter(screen, "three", "token budget")
