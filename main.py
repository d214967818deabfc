"""Corral's command: parse the prompt and flags, run the bounded loop, return the exit code.

Our own modules are imported where they are used, so that --help loads none of them.
"""

import argparse
import gc
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from corral.console.output import Output
    from corral.task.result import Result

VERSION = "0.2.0"
DESCRIPTION = "Give a coding task to a model that works in one directory: sandboxed, and with undo."
EXIT_CODES = (
    "exit codes: 0 done, 1 error, 2 usage, 3 a limit was reached, 4 the service failed, "
    "5 the check fails or proves nothing, 6 the model could not do it, 7 a test's expectation has changed, "
    "130 and 143 interrupted"
)


def main() -> int:
    started = time.monotonic()
    if sys.platform != "win32":  # Held back until we can end in good order.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    gc.set_threshold(200_000)  # Start-up makes many objects and no garbage.
    sys.setswitchinterval(0.0005)  # The SDK loads in a thread, which must not hold up each system call of ours.
    flags = parse(sys.argv[1:])

    from corral.console.output import Output
    from corral.task.result import Ending, Result

    output = Output(flags, started)
    with ExitStack() as held:
        try:
            result = execute(flags, output, held)
        except BaseException as error:
            result = Result(Ending.of(error))
        exit_code = output.finish(result)
    gc.freeze()  # Nor is there any point in collecting on the way out.
    return exit_code


def execute(flags: argparse.Namespace, output: "Output", held: ExitStack) -> "Result":
    """Do what the flags ask. The workspace stays locked for as long as `held` is open."""
    import call_function
    import prompts
    from config import load_settings, read_prompt
    from corral.console.interactive import Conversation
    from corral.task import past_runs
    from corral.task.attachments import read_attachments
    from corral.task.result import Ending
    from corral.task.run import Run
    from corral.task.signals import interruptible, time_limit
    from corral.task.single_command import run_single_command

    run = None
    ending = Ending()
    try:
        with interruptible():
            settings = load_settings(flags)
            output.streams.hide(settings.keys)
            if flags.runs:
                return past_runs.list_runs(settings.workspace, output.emit)
            if flags.diff:
                return past_runs.diff_run(settings.workspace, flags.diff, output.emit)
            if flags.undo:
                return past_runs.undo_run(settings.workspace, flags.undo, flags.force, output.emit)
            if flags.redo:
                return past_runs.redo_run(settings.workspace, flags.redo, flags.force, output.emit)
            if flags.exec:
                return run_single_command(flags.exec, settings, output.emit, held)

            interactive = flags.prompt is None and not flags.resume
            with time_limit(None if interactive else settings.time_limit):
                prompt = read_prompt(flags.prompt)
                run = Run(settings, prompts, call_function, output.emit, held)
                if flags.verbose or flags.json:
                    run.announce(prompt)
                if interactive:
                    Conversation(run, output).hold()
                else:
                    run.work(
                        prompt, attachments=read_attachments(settings.attachments, flags.prompt != "-", output.emit)
                    )
    except BaseException as error:
        if run is None:
            raise
        ending = Ending.of(error)
    return run.conclude(ending, answered=interactive)


def parse(arguments: list[str]) -> argparse.Namespace:
    """A mistake is kept as `flags.mistake`, to be reported like any other ending."""
    parser = build_parser()
    try:
        flags = parser.parse_args(arguments)
        if flags.completion:
            import shtab

            print(shtab.complete(parser, flags.completion))
            parser.exit()
        flags = with_config_files(parser, flags, arguments)
        refuse_what_cannot_go_together(parser, flags)
    except (argparse.ArgumentError, ValueError) as error:
        flags = parser.parse_args(["--json"] if "--json" in arguments else [])
        flags.mistake = f"{error}. See --help."
    return flags


def with_config_files(parser: "Parser", flags: argparse.Namespace, arguments: list[str]) -> argparse.Namespace:
    from corral.console.config_files import as_arguments, read_configs

    settings = read_configs(flags.config, vars(parser.parse_args([])))
    if flags.runs or flags.diff or flags.undo or flags.redo:  # The rest is about doing a task.
        settings = {name: settings[name] for name in settings.keys() & {"workspace", "json", "verbose"}}
    flags = parser.parse_args([*as_arguments(settings), *arguments])
    if flags.prompt is None and not (flags.exec or flags.resume):
        flags.prompt = settings.get("prompt")
    return flags


def refuse_what_cannot_go_together(parser: "Parser", flags: argparse.Namespace) -> None:
    looks_back = flags.runs or flags.diff or flags.undo or flags.redo
    if looks_back and (flags.prompt is not None or flags.dry_run or flags.read_only):
        parser.error("--runs, --diff, --undo and --redo take no prompt, --dry-run or --read-only")
    if flags.exec and (flags.prompt is not None or flags.commit or flags.prove):
        parser.error("--exec takes no prompt, --commit or --prove (put the command in quotes)")
    if flags.force and not (flags.undo or flags.redo):
        parser.error("--force goes with --undo or --redo")
    if flags.prompt == "-" and "-" in flags.attach:
        parser.error("stdin cannot be both the prompt and an attachment")
    is_one_task = flags.json or flags.schema or flags.attach or flags.atomic or flags.commit
    can_converse = sys.stdin and sys.stdin.isatty() and not is_one_task
    if flags.prompt is None and not (looks_back or flags.resume or flags.exec or can_converse):
        parser.error('give a prompt, such as "run the tests", or - to read one from stdin')


def build_parser() -> "Parser":
    usage = "%(prog)s [options] [PROMPT]"
    parser = Parser(prog="corral", usage=usage, description=DESCRIPTION, epilog=EXIT_CODES, allow_abbrev=False)
    parser.set_defaults(mistake=None)
    many: dict[str, Any] = {"type": text, "action": "append", "default": []}
    run_id: dict[str, Any] = {"metavar": "ID", "type": text, "nargs": "?", "const": True}

    add = parser.add_argument
    add("prompt", metavar="PROMPT", nargs="?", help="the task; - reads it from stdin; none starts interactive mode")
    add("-C", "--workspace", metavar="DIR", type=text, help="where to work (./calculator, else . in a repository)")
    add("-m", "--model", metavar="ID", type=text, help="the model (GEMINI_MODEL, else gemini-helium)")
    add("--check", metavar="CMD", type=text, help="succeed only if this command does")
    add("--prove", action="store_true", help="and only if it fails without the fix")
    add("--protect", metavar="GLOB", **many, help="files that may not change (repeatable)")
    add("--dry-run", action="store_true", help="work on a copy and print the patch")
    add("-v", "--verbose", action="store_true", help="trace tokens, calls and results")
    add("--version", action="version", version=f"corral {VERSION}", help="print the version")

    group = parser.add_argument_group("past runs, and running with no model")
    add = group.add_mutually_exclusive_group().add_argument
    add("--diff", **run_id, help="print a run's changes as a patch")
    add("--undo", **run_id, help="take a run back")
    add("--redo", **run_id, help="bring back what the last undo took")
    add("--resume", metavar="ID", type=text, help="go on with a run; last is the latest")
    add("--runs", action="store_true", help="list this workspace's runs")
    add("--exec", metavar="CMD", type=text, help="run one command as the model would")
    group.add_argument("--force", action="store_true", help="undo or redo although later work conflicts")

    add = parser.add_argument_group("scripts").add_argument
    add("--json", action="store_true", help="print events as JSON Lines, the result last")
    add("--schema", metavar="FILE", type=text, help="answer in JSON that fits this JSON Schema")
    add("--attach", metavar="PATH", **many, help="text, an image or a PDF (repeatable)")
    add("--atomic", action="store_true", help="take the changes back unless it exits 0")
    add("--commit", action="store_true", help="commit the changes if it exits 0")
    add("--config", metavar="FILE", type=text, help="take flags from this TOML file")
    add("--mcp", metavar="FILE", type=text, help="add the tools of these MCP servers")
    add("--completion", metavar="SHELL", choices=["bash", "zsh", "fish", "tcsh"], help="print a script for %(choices)s")

    add = parser.add_argument_group("sandbox").add_argument
    add("--read-only", action="store_true", help="change nothing at all")
    add("--allow-network", action="store_true", help="let commands use the network")
    add("--allow-read", metavar="PATH", **many, help="open one more path (repeatable)")
    add("--allow-write", metavar="PATH", **many, help="a folder outside, or .git (repeatable)")
    add("--env", metavar="NAME[=VALUE]", **many, help="pass a variable to commands (repeatable)")
    add("--no-sandbox", action="store_true", help="run commands unconfined")

    add = parser.add_argument_group("limits").add_argument
    add("--max-iterations", metavar="N", type=positive(int), help="replies from the model (20)")
    add("--token-budget", metavar="N", type=positive(int), help="stop once this many tokens are spent")
    add("--max-cost", metavar="USD", type=positive(float), help="stop once this much is spent")
    add("--time-limit", metavar="SECONDS", type=positive(float), help="for the whole run")
    add("--script-timeout", metavar="SECONDS", type=positive(float), help="for each command (120)")

    add = parser.add_argument_group("models").add_argument
    levels = ["none", "minimal", "low", "medium", "high", "xhigh"]
    add("--thinking", metavar="LEVEL", type=str.lower, choices=levels, help="%(choices)s")
    add("--fallback-model", metavar="ID", **many, help="for a spent quota or an outage (repeatable)")
    add("--base-url", metavar="URL", type=text, help="use this OpenAI-compatible server")
    add("--vertex", action="store_true", help="reach Gemini through Vertex AI")
    add("--context", metavar="TOKENS", type=positive(int), help="the model's window, where it cannot be known")
    return parser


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        advice = " (put the prompt in quotes)" if re.match(r"unrecognized arguments: [^-]", message) else ""
        raise argparse.ArgumentError(None, message + advice)


def text(value: str) -> str:
    """An unset shell variable must not quietly turn `--check "$CMD"` into no check."""
    if not value.strip():
        raise argparse.ArgumentTypeError("must not be empty")
    return value


def positive(kind: type[float]) -> Callable[[str], float]:
    def number(value: str) -> float:
        if not 0 < kind(value) <= 2**31:
            raise argparse.ArgumentTypeError(f"must be above 0 and at most {2**31}")
        return kind(value)

    return number


if __name__ == "__main__":
    sys.exit(main())
