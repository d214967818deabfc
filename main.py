"""Corral's command: parse the prompt and flags, do what they ask, and return the exit code.

Our own modules are imported where they are used, so that --help loads none of the heavy ones.
"""

import argparse
import gc
import re
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NoReturn

from corral.errors import ConfigurationError
from corral.program import prepare_process

if TYPE_CHECKING:
    from corral.console.output import Output
    from corral.task.options import Options
    from corral.task.result import Result

VERSION = "0.3.0"
DESCRIPTION = "Give a coding task to a model that works in one directory: sandboxed, and with undo."
SWITCHES = ("prove", "dry-run", "verbose", "force", "json", "atomic", "commit", "read-only", "allow-network", "vertex")
EPILOG = (
    "Each switch has an opposite that overrides a configuration file, such as --no-commit or --sandbox. "
    "Exit codes: 0 done, 1 error, 2 usage, 3 a limit was reached, 4 the service failed, "
    "5 the check fails or proves nothing, 6 the model could not do it, 7 a test's expectation has changed, "
    "130 and 143 interrupted"
)


def main() -> int:
    started = prepare_process()
    try:
        options = parse(sys.argv[1:])
    except ConfigurationError as mistake:
        return refuse(mistake, started)

    from corral.console.output import Output
    from corral.task.ending import Ending
    from corral.task.result import Result

    output = Output(options, started)
    with ExitStack() as held:
        try:
            result = execute(options, output, held)
        except BaseException as error:
            result = Result(Ending.of(error))
        exit_code = output.finish(result)
    gc.freeze()  # There is no point in collecting on the way out.
    return exit_code


def execute(options: "Options", output: "Output", held: ExitStack) -> "Result":
    """The workspace stays locked for as long as `held` is open."""
    from config import load_settings
    from corral.task.perform import perform
    from corral.task.signals import interruptible

    with interruptible():
        settings = load_settings(options)
        output.streams.hide(settings.keys)
        if options.is_interactive:
            from corral.console.interactive import Conversation

            return perform(settings, output.emit, held, lambda run: Conversation(run, output, load_settings).hold())
        return perform(settings, output.emit, held)


def refuse(mistake: ConfigurationError, started: float) -> int:
    """A mistake in the flags is reported like any other ending."""
    from corral.console.output import Output
    from corral.task.ending import Ending
    from corral.task.options import Options
    from corral.task.result import Result

    ending = Ending.of(ConfigurationError(f"{mistake} See --help."))
    return Output(Options(json="--json" in sys.argv), started).finish(Result(ending))


def parse(arguments: list[str]) -> "Options":
    parser = build_parser()
    flags = vars(parser.parse_args(arguments))
    if shell := flags.pop("completion"):
        import shtab

        print(shtab.complete(parser, shell))
        parser.exit()

    from corral.task.config_files import read_options

    return read_options(flags)


def build_parser() -> "Parser":
    usage = "%(prog)s [options] [PROMPT]"
    parser = Parser(prog="corral", usage=usage, description=DESCRIPTION, epilog=EPILOG, allow_abbrev=False)
    run_id: dict[str, Any] = {"metavar": "ID", "nargs": "?", "const": True}

    add = parser.add_argument
    add("prompt", metavar="PROMPT", nargs="?", help="the task; - reads it from stdin; none starts interactive mode")
    add("-C", "--workspace", metavar="DIR", help="where to work (./calculator, else . in a repository)")
    add("-m", "--model", metavar="ID", help="a Gemini model (gemini-helium), openai:ID or anthropic:ID")
    add("--check", metavar="CMD", help="succeed only if this command does")
    add("--prove", action="store_true", help="and only if it fails without the fix")
    add("--protect", metavar="GLOB", action="append", help="files that may not change (repeatable)")
    add("--dry-run", action="store_true", help="work on a copy and print the patch")
    add("-v", "--verbose", action="store_true", help="trace tokens, calls and results")
    add("--version", action="version", version=f"corral {VERSION}", help="print the version")

    add = parser.add_argument_group("past runs, and running with no model").add_argument
    add("--diff", **run_id, help="print a run's changes as a patch")
    add("--undo", **run_id, help="take a run back")
    add("--redo", **run_id, help="bring back what the last undo took")
    add("--resume", metavar="ID", help="go on with a run; last is the latest")
    add("--runs", action="store_true", default=None, help="list this workspace's runs")
    add("--exec", metavar="CMD", help="run one command as the model would")
    add("--force", action="store_true", help="undo or redo although later work conflicts")

    add = parser.add_argument_group("scripts").add_argument
    add("--json", action="store_true", help="print events as JSON Lines, the result last")
    add("--schema", metavar="FILE", help="answer in JSON that fits this JSON Schema")
    add("--attach", metavar="PATH", action="append", help="text, an image or a PDF (repeatable)")
    add("--atomic", action="store_true", help="take the changes back unless it exits 0")
    add("--commit", action="store_true", help="commit the changes if it exits 0")
    add("--config", metavar="FILE", help="take flags from this TOML file")
    add("--mcp", metavar="FILE", help="add the tools of these MCP servers")
    add("--completion", metavar="SHELL", choices=["bash", "zsh", "fish", "tcsh"], help="print a script for %(choices)s")

    add = parser.add_argument_group("sandbox").add_argument
    add("--read-only", action="store_true", help="change nothing at all")
    add("--allow-host", metavar="HOST[:PORT]", action="append", help="let commands reach it (repeatable)")
    add("--allow-network", action="store_true", help="let commands use the whole network")
    add("--allow-read", metavar="PATH", action="append", help="open one more path (repeatable)")
    add("--allow-write", metavar="PATH", action="append", help="a folder outside, or .git (repeatable)")
    add("--env", metavar="NAME[=VALUE]", action="append", help="pass a variable to commands (repeatable)")
    add("--no-sandbox", action="store_true", help="run commands unconfined")

    add = parser.add_argument_group("limits").add_argument
    add("--max-iterations", metavar="N", help="replies from the model (20)")
    add("--token-budget", metavar="N", help="stop once this many tokens are spent")
    add("--max-cost", metavar="USD", help="stop once this much is spent")
    add("--time-limit", metavar="SECONDS", help="for the whole run")
    add("--script-timeout", metavar="SECONDS", help="for each command (120)")

    add = parser.add_argument_group("models").add_argument
    add("--thinking", metavar="LEVEL", help="none, minimal, low, medium, high or xhigh")
    add("--fallback-model", metavar="ID", action="append", help="for a spent quota or an outage (repeatable)")
    add("--base-url", metavar="URL", help="use this OpenAI-compatible server")
    add("--vertex", action="store_true", help="reach Gemini through Vertex AI")
    add("--context", metavar="TOKENS", help="the model's window, where it cannot be known")

    add = parser.add_argument
    add("--sandbox", dest="no_sandbox", action="store_false", help=argparse.SUPPRESS)
    for name in SWITCHES:
        add(f"--no-{name}", dest=name.replace("-", "_"), action="store_false", help=argparse.SUPPRESS)
    parser.set_defaults(no_sandbox=None, **{name.replace("-", "_"): None for name in SWITCHES})
    return parser


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        advice = " (put the prompt in quotes)" if re.match(r"unrecognized arguments: [^-]", message) else ""
        raise ConfigurationError(f"{message}{advice}.")


if __name__ == "__main__":
    sys.exit(main())
