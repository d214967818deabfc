"""Tell a command that runs tests from one that only names them, for the summary."""

import re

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


def runs_tests(command: str) -> bool:
    return RUNS_TESTS.search(command) is not None
