"""The dependencies that a task names, and the manifests that declare them."""

import re
from collections.abc import Callable, Sequence

from corral.briefing.stop_words import STOP_WORDS
from corral.files.kinds import belongs_to_tests

VERSION = r"""["'](?:[\^~<>=*]|\d|workspace:|catalog:|npm:|latest)"""
KEY_AND_VERSION = rf"""^\s*(?!(?:version|edition|python|resolver)\b)([\w.-]+)\s*=\s*(?:{VERSION}|\{{)"""
DECLARATIONS = {
    r"(requirements|constraints)[\w./-]*\.(txt|in)": r"^(\w[\w.-]*)",
    r"pyproject\.toml|setup\.py|Pipfile": rf"""(?:^|[\[,])\s*["'](\w[\w.-]*)\s*[\[<>=~!;@"']|{KEY_AND_VERSION}""",
    r"setup\.cfg": r"^[ \t]+(\w[\w.-]*)[ \t]*(?:[\[<>=~!;]|$)",
    r"Cargo\.toml|libs\.versions\.toml": rf"{KEY_AND_VERSION}|dependencies\.([\w-]+)\]",
    r"package\.json|composer\.json": rf'"(?!version")([\w@./-]+)"\s*:\s*{VERSION}',
    r"go\.mod": r"(\S+?)(?:/v\d+)? v\d",
    r"Gemfile|[\w-]+\.gemspec": r"""(?:gem|dependency)[ (]["']([\w.-]+)""",
    r"pom\.xml": r"<(?:dependency|plugin)>\s*<groupId>[^<]*</groupId>\s*<artifactId>([\w.-]+)",
    r"build\.gradle(\.kts)?": r"""["'][\w.-]+:([\w.-]+)[:"']""",
    r"[\w.-]+\.(csproj|props)": r'<Package\w+ Include="([\w.-]+)',
}
"""The name of a manifest, and a pattern whose groups find the dependencies in it."""
MANIFEST = re.compile(rf"(^|/)({'|'.join(DECLARATIONS)})\Z")
MOST_READ = 200


def named_dependencies(task: str, names: Sequence[str], read: Callable[[str], str]) -> dict[str, list[str]]:
    """The manifests that declare one, the outer ones first, each with the dependencies' names in it."""
    words = {_plainly(word) for word in re.findall(r"[\w./-]*\w", task, re.ASCII)} - STOP_WORDS
    manifests = [name for name in names if MANIFEST.search(name) and not belongs_to_tests(name)]
    found = {}
    for name in sorted(manifests, key=lambda name: name.count("/"))[:MOST_READ]:
        pattern = next(pattern for base, pattern in DECLARATIONS.items() if re.search(rf"(^|/)({base})\Z", name))
        declared = ["".join(match.groups("")) for match in re.finditer(pattern, read(name), re.MULTILINE)]
        named = [dependency for dependency in declared if _plainly(dependency) in words]
        if named:
            found[name] = named
    return found


def _plainly(dependency: str) -> str:
    """People say gin for github.com/gin-gonic/gin, and pyyaml for PyYAML."""
    return dependency.rpartition("/")[2].lower().replace("_", "-")
