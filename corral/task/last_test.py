"""The last command that ran tests, for the summary. One that only names them does not count."""

import re

from corral.engine.events import Called, Event
from corral.sandbox.result import CommandResult
from corral.verdict.events import Checked

WRAPPER = r"\w+=\S*|env|time|timeout +\S+|npx|bunx|(?:uv|poetry|pdm|hatch|pipenv) +run|(?:pnpm|bundle) +exec|--?[\w-]+"
RUNNER = r"py\.?test|tox|nox|jest|mocha|vitest|ava|tape?|rspec|ctest|phpunit|bats|prove"
BUILD_TOOL = r"npm|pnpm|yarn|bun|deno|cargo|go|make|just|mvnw?|gradlew?|dotnet|mix|swift|rake|bazel|meson|zig"
INTERPRETER = r"python[\d.]*|node|ruby|perl|php|(?:ba)?sh|coverage +run"
TEST = r"(?<![a-z])(?:py|unit|doc|run)?test"
RUNS_TESTS = re.compile(
    rf"(?:^|[;&|(]) *(?:(?:{WRAPPER}) +)*+(?:[\w./-]*/)?"
    rf"(?:(?:{RUNNER})(?!\S)|(?:{BUILD_TOOL}) (?!install|add|i )[^;&|\n]*\b(?:test|nextest|check|jest|vitest)"
    rf"|(?:{INTERPRETER})(?: +-(?![ce] )\S+)* +(?:manage\.py +)?[^\s'\"]*{TEST}|(?<=/)[\w.-]*{TEST})",
    re.M,
)


class LastTest:
    result: CommandResult | None = None

    def note(self, event: Event) -> None:
        match event:
            case Checked(details=result):
                self.result = result
            case Called(details=CommandResult() as result) if runs_tests(result.command):
                self.result = result


def runs_tests(command: str) -> bool:
    return RUNS_TESTS.search(command) is not None
