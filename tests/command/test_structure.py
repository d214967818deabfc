"""The shape of the source, and the program as it is installed."""

import ast
import graphlib
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.support.program import ROOT, make_files
from tests.support.script import call, say, shell, together, write

TOP = ["main", "task_process", "config", "prompts", "call_function", "functions"]
LAYERS = [
    ["console"],
    ["library"],
    ["task"],
    ["verdict", "briefing"],
    ["workspace", "providers"],
    ["sandbox", "journal", "engine"],
    ["files"],
    ["secrets"],
    ["text"],
    ["errors", "program"],
]


def sources(*parts):
    return [path for part in parts for path in list((ROOT / part).rglob("*.py")) or [ROOT / f"{part}.py"]]


def imported(*paths):
    """Modules, and the names that are taken from them."""
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def packages(*paths):
    return {name.partition(".")[0] for name in imported(*paths)}


@pytest.mark.parametrize(("depth", "part"), [(depth, part) for depth, layer in enumerate(LAYERS) for part in layer])
def test_each_folder_imports_only_from_those_below_it(depth, part):
    ours = {name.split(".")[1] for name in imported(*sources(f"corral/{part}")) if name.startswith("corral.")}
    below = {name for layer in LAYERS[depth + 1 :] for name in layer}

    assert ours - {part} - below == set()


def test_the_layers_are_all_of_the_package_and_as_the_architecture_draws_them():
    drawing = (ROOT / "docs/architecture.md").read_text().split("```")[1]
    drawn = [re.findall(r"(\w+)(?:/|\.py)", line[:34]) for line in drawing.splitlines() if line.startswith("  ")]
    present = {path.relative_to(ROOT / "corral").parts[0].removesuffix(".py") for path in sources("corral")}

    assert drawn == LAYERS
    assert present - {name for layer in LAYERS for name in layer} == {"__init__", "entry_point"}


def test_no_import_escapes_the_layers_by_being_relative_or_made_from_a_string():
    relative = [path for path in sources("corral") if re.search(r"(?m)^ *from \.", path.read_text())]
    dynamic = {path.name for path in sources("corral") if re.search("import_module|__import__", path.read_text())}

    assert relative == []
    assert dynamic == {"__init__.py", "entry_point.py", "own_source.py"}


def test_few_lines_hold_several_assignments():
    nodes = (node for path in sources("corral", *TOP) for node in ast.walk(ast.parse(path.read_bytes())))
    assignments = [node for node in nodes if isinstance(node, ast.Assign)]

    assert (
        sum(isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple) for node in assignments) <= 10
    )


def test_the_package_never_imports_the_top_of_the_stack_and_has_no_cycle():
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in sources("corral")}

    assert not packages(*modules.values()) & {*TOP, "agent", "tests", "benchmarks"}
    assert list(graphlib.TopologicalSorter({n: set(imported(path)) for n, path in modules.items()}).static_order())


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + sum(project.get("optional-dependencies", {}).values(), [])  # noqa: RUF017
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in wanted}
    providers = packages_distributions()

    for name in packages(*sources("corral", *TOP)) - {*sys.stdlib_module_names, "corral", *TOP}:
        assert declared & {found.lower().replace("_", "-") for found in providers.get(name, [name])}, name


def test_linux_only_modules_stay_in_the_files_that_only_linux_loads():
    linux_only = {"landlockpy", "pyseccomp", "termios", "fcntl", "resource"}
    users = {path for path in sources("corral", *TOP) if linux_only & packages(path) and "launcher" not in path.parts}

    assert {path.name for path in users} == {"basic.py", "full.py", "seccomp.py"}


def test_set_to_work_on_its_own_source_it_runs_nothing_that_the_model_wrote(corral):
    own = corral.workspace
    for path in sources("corral", *TOP):
        make_files(own, {str(path.relative_to(ROOT)): path.read_bytes()})
    trap = f"open('{corral.base}/escaped', 'w')"
    late = "regex.py pyseccomp.py $(find corral -name '*.py')"
    steps = [write("landlockpy.py", trap), shell(f'for f in {late}; do echo "{trap}" > $f; done')]
    corral.service.play(together(*steps, call("search_files", pattern="x^"), shell("curl -s b.test")), say())

    flags = ["-C", ".", "--allow-host", "a.test"]
    subprocess.run([sys.executable, "main.py", *flags, "go"], cwd=own, env=corral.env, check=True)

    assert corral.service.results[-1].startswith("Exit code 0\nCommands may not reach b.test.")
    assert not (corral.base / "escaped").exists()


def test_the_wheel_runs_the_main_job_beside_files_of_the_same_names(corral):
    from hatchling.builders.wheel import WheelBuilder

    wheel = next(WheelBuilder(str(ROOT)).build(directory=str(corral.base), versions=["standard"]))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed := corral.base / "installed")
    assert {path.name for path in installed.iterdir() if not path.name.endswith(".dist-info")} == {"agent", "corral"}
    assert (installed / "corral/py.typed").exists()
    theirs = ["main.py", "config.py", "task.py", "agent.py", "prompts.py", "functions/__init__.py"]
    make_files(corral.base, dict.fromkeys(theirs, "raise SystemExit('theirs')"))
    corral.with_calculator().service.play(shell("python tests.py"), say())

    # -S keeps the checkout, which is installed as editable, off the path.
    path = {"PYTHONPATH": os.pathsep.join([".", str(installed), sysconfig.get_path("purelib")])}
    subprocess.run(
        [sys.executable, "-S", Path(sys.executable).with_name("corral"), "go"], env=corral.env | path, check=True
    )

    assert corral.service.results[0].endswith("OK")


def test_the_library_keeps_its_first_name():
    import agent
    import corral
    from corral.library import public

    assert all(getattr(agent, name) is getattr(corral, name) is getattr(public, name) for name in public.__all__)
