"""Time Corral beside other agents and plain tools. The model is scripted, so this measures the harness alone."""

import argparse
import fcntl
import os
import shutil
import socket
import statistics
import struct
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from benchmarks import features, jobs, peers, trees
from benchmarks.peer_wires import Lenient, Service
from benchmarks.rig import CORRAL, MODEL, Case, Figures, Rig
from benchmarks.tables import print_table
from tests.support.program import ROOT
from tests.support.script import say, shell

SDK_SCRIPT = f"""
from google import genai
client = genai.Client()
reply = client.models.generate_content(model="{MODEL}", contents="what is this project?")
print(reply.text)
"""
TOOLS = ("/usr/bin/time", "curl", "git", "npm", "rg", "unshare", "uv")
SET_INTERFACE_FLAGS = 0x8914
SECONDS_A_REPLY = 2

Ratios = dict[str, tuple[float, float | None]]
"""Each headline ratio, and the most that it may be."""


def whole_time(figures: Figures) -> float:
    return figures.wall + SECONDS_A_REPLY * figures.requests


def side_by_side(rig: Rig, calculator: jobs.Job, django: jobs.Job) -> Ratios:
    through_uv = ["uv", "run", "--offline", "--project", ROOT, ROOT / "main.py", "-C", ".", "-m", MODEL, peers.QUESTION]
    own_uv = {"UV_CACHE_DIR": subprocess.check_output(["uv", "cache", "dir"], text=True).strip()}
    own_uv |= {name: value for name, value in os.environ.items() if name.startswith("UV_")}
    own_uv |= {"XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(Path.home() / ".config"))}
    baselines = {
        "`uv run main.py`": Case(through_uv, calculator.folder, [say()], env=own_uv),
        "SDK script": Case([sys.executable, "-c", SDK_SCRIPT], rig.scratch, [say()]),
        "`corral --help`": Case([CORRAL, "--help"], rig.scratch),
    }
    works = {
        "one request": rig.compare(peers.cases(rig, calculator, fix=False) | baselines),
        "the calculator fix": rig.compare(peers.cases(rig, calculator, fix=True)),
        "the Django fix": rig.compare(peers.cases(rig, django, fix=True)),
    }
    measures = {
        "requests": (lambda f: f.requests, ".0f", 0.5),
        "KB sent": (lambda f: f.kilobytes_sent, ".0f", None),
        "own time": (lambda f: f.wall, ".2f", None),
        "whole time": (whole_time, ".2f", 0.5),
        "peak MB": (lambda f: f.megabytes, ".0f", 0.6),
    }
    ratios: Ratios = {}
    for title, figures in works.items():
        rows = [[name, *(format(of(f), form) for of, form, _ in measures.values())] for name, f in figures.items()]
        print_table(title[0].upper() + title[1:], ["", *measures], rows)
        for name, (of, _, most) in measures.items():
            ratio = of(figures["Corral"]) / min(of(figures[peer]) for peer in peers.PEERS)
            has_goal = "calculator" in title or ("Django" in title and name == "peak MB")
            ratios[f"{title}: {name}, against the best peer"] = ratio, most if has_goal else None
    own = {name: figures.wall for name, figures in works["one request"].items()}
    return ratios | {
        "one request, against the SDK script": (own["Corral"] / own["SDK script"], 0.75),
        "`uv run main.py`, against `corral`": (own["`uv run main.py`"] / own["Corral"], 1.25),
    }


def real_suite(rig: Rig, django: jobs.Job) -> Ratios:
    suite = django.test.rpartition(" ")[0] + " --parallel 1 auth_tests"
    inside = Case(
        [CORRAL, "-C", ".", "go"], django.folder, [shell("true"), shell(suite), say()], verify=features.succeeded
    )
    figures = rig.compare({"inside": inside, "outside": Case(["bash", "-c", suite], django.folder)})
    ratio = figures["inside"].last_turn / figures["outside"].wall
    return {"Django's `auth_tests` in the sandbox, against outside": (ratio, 1.1)}


def at_scale(rig: Rig, folders: dict[str, Path], libraries: Path, packages: Path) -> Ratios:
    with features.serving() as services:
        cases = {size: features.cases(rig, folder, services) for size, folder in folders.items()}
        for size, folder, names in (
            ("libraries", libraries, ("a search", "ripgrep")),
            ("packages", packages, ("a command, first snapshot", "two commands", "du")),
        ):
            cases[size] = {name: features.cases(rig, folder, services)[name] for name in names}
        figures = rig.compare({f"{size} {name}": case for size in cases for name, case in cases[size].items()})
    unit = figures["calculator one request"]

    def cell(these: Figures) -> str:
        return f"{these.wall / unit.wall:.1f} / {these.megabytes / unit.megabytes:.1f}"

    def turn(size: str, name: str, tool: str) -> float:
        return figures[f"{size} {name}"].last_turn / figures[f"{size} {tool}"].wall

    names = [name for name in cases["calculator"] if name not in ("du", "ripgrep")]
    rows = [[name, *(cell(figures[f"{size} {name}"]) for size in folders)] for name in names]
    print_table("Features: time / memory, against one request on the calculator", ["", *folders], rows)
    return {
        "a report on 7,000 files, against a small start": (figures["7,000 a bug report"].wall / unit.wall, 2),
        "the first snapshot of 70,000 files, against a small start": (
            figures["70,000 a command, first snapshot"].wall / unit.wall,
            10,
        ),
        "`--dry-run` on 70,000 files, against a small start": (figures["70,000 `--dry-run`"].wall / unit.wall, 25),
        "a search of Django, against ripgrep": (turn("7,000", "a search", "ripgrep"), 4),
        "a search of four standard libraries, against ripgrep": (turn("libraries", "a search", "ripgrep"), 4),
        "the first command with 50,000 installed files, against `du -s`": (
            turn("packages", "a command, first snapshot", "du"),
            10,
        ),
        "a later command there, against `du -s`": (turn("packages", "two commands", "du"), 5),
    }


def long_conversation(rig: Rig) -> Ratios:
    rig.measure(features.conversation(rig, 1000))
    gaps = [later.arrived - earlier.arrived for earlier, later in pairwise(rig.service.requests)]
    ratio = statistics.median(gaps[-100:]) / statistics.median(gaps[100:200])
    return {"`chat`: the last hundred of 1,000 messages, against the second hundred": (ratio, 1.2)}


def describe_limit(ratio: float, most: float | None) -> str:
    if not most:
        return ""
    return f"{most:g} (missed)" if ratio > most else f"{most:g}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder for the peers and the trees (about 3 GB), reused")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["peers", "features"])
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    missing = [tool for tool in TOOLS if not shutil.which(tool)]
    if missing:
        parser.error(f"install these first: {', '.join(missing)}")
    scratch = options.scratch.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    calculator = jobs.calculator(scratch)
    if options.only != "features":
        peers.install(scratch / "peers")
        django = jobs.django(scratch)
    if options.only != "peers":
        folders = {"calculator": calculator.folder, "7,000": trees.django(scratch), "70,000": trees.large(scratch)}
        others = trees.standard_libraries(scratch), trees.with_packages(scratch)
    if not options.isolated:  # All that follows has no network but loopback.
        os.execvp("unshare", ["unshare", "-rn", sys.executable, "-m", "benchmarks.speed", "--isolated", *sys.argv[1:]])
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", 1))

    with Service(Lenient()) as service:
        rig = Rig(scratch, service, options.rounds)
        ratios: Ratios = {}
        if options.only != "features":
            ratios |= side_by_side(rig, calculator, django) | real_suite(rig, django)
        if options.only != "peers":
            ratios |= at_scale(rig, folders, *others) | long_conversation(rig)
    rows = [[name, f"{ratio:.2f}", describe_limit(ratio, most)] for name, (ratio, most) in ratios.items()]
    print_table("Headline ratios", ["work", "ratio", "limit"], rows)


if __name__ == "__main__":
    main()
