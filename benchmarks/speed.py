"""Time Corral beside other agents and plain tools. The model is scripted, so this measures the harness alone."""

import argparse
import fcntl
import os
import shutil
import socket
import statistics
import struct
import sys
from itertools import pairwise
from pathlib import Path

from benchmarks import features, peers, trees
from benchmarks.rig import CORRAL, MODEL, Case, Figures, Lenient, Rig, Service
from benchmarks.tables import print_table
from tests.support import wire
from tests.support.script import say

SDK_SCRIPT = f"""
from google import genai
client = genai.Client()
reply = client.models.generate_content(model="{MODEL}", contents="what is this project?")
print(reply.text)
"""
TOOLS = ("/usr/bin/time", "git", "npm", "rg", "unshare", "uv")
SET_INTERFACE_FLAGS = 0x8914

Ratios = dict[str, tuple[float, float]]
"""Each headline ratio, and the most that it may be."""


def side_by_side(rig: Rig) -> Ratios:
    baselines = {
        "SDK script": Case([sys.executable, "-c", SDK_SCRIPT], rig.scratch, [say()]),
        "bare interpreter": Case([sys.executable, "-c", "pass"], rig.scratch),
        "`corral --help`": Case([CORRAL, "--help"], rig.scratch),
    }
    asking, fixing = rig.compare(peers.cases(rig, fix=False) | baselines), rig.compare(peers.cases(rig, fix=True))
    ratios: Ratios = {}
    for title, figures in (("one request", asking), ("the calculator fix", fixing)):
        rows = [
            [
                name,
                f"{f.wall:.3f}",
                f"{f.cpu:.3f}",
                f"{f.megabytes:.0f}",
                f"{f.requests:.0f}",
                f"{f.kilobytes_sent:.1f}",
            ]
            for name, f in figures.items()
        ]
        print_table(title.capitalize(), ["", "wall s", "CPU s", "peak MB", "requests", "KB sent"], rows)
        ours, theirs = figures["Corral"], [figures[name] for name in peers.PEERS]
        ratios[f"{title}: time, against the fastest peer"] = ours.wall / min(f.wall for f in theirs), 0.5
        ratios[f"{title}: memory, against the smallest peer"] = ours.megabytes / min(f.megabytes for f in theirs), 0.5
    return ratios | {
        "one request, against the SDK script": (asking["Corral"].wall / asking["SDK script"].wall, 0.8),
        "`--help`, against the bare interpreter": (asking["`corral --help`"].wall / asking["bare interpreter"].wall, 4),
    }


def at_scale(rig: Rig, real: Path, large: Path) -> Ratios:
    folders = {"calculator": peers.lay_out_calculator(rig.scratch / "calculator"), "7,000": real, "70,000": large}
    with Service(wire.Chat()) as local:
        cases = {size: features.cases(rig, folder, local) for size, folder in folders.items()}
        figures = rig.compare({f"{size} {name}": case for size in cases for name, case in cases[size].items()})

    def cell(size: str, name: str) -> str:
        these, unit = figures[f"{size} {name}"], figures["calculator one request"]
        return f"{these.wall / unit.wall:.2f} / {these.megabytes / unit.megabytes:.2f}"

    rows = [
        [name, *(cell(size, name) for size in folders)] for name in cases["calculator"] if name not in ("du", "ripgrep")
    ]
    print_table("Features: time / memory, against one request on the calculator", ["", *folders], rows)

    def on_real(name: str) -> Figures:
        return figures[f"7,000 {name}"]

    return {
        "start on 7,000 files, against a small start": (
            on_real("one request").wall / figures["calculator one request"].wall,
            1.5,
        ),
        "`search_files` on 7,000 files, against ripgrep": (on_real("a search").last_turn / on_real("ripgrep").wall, 4),
        "a later command on 7,000 files, against `du -s`": (on_real("two commands").last_turn / on_real("du").wall, 8),
    }


def long_conversation(rig: Rig) -> Ratios:
    rig.measure(features.conversation(rig, 1000))
    gaps = [later.arrived - earlier.arrived for earlier, later in pairwise(rig.service.requests)]
    ratio = statistics.median(gaps[-100:]) / statistics.median(gaps[100:200])
    return {"`chat`: the last hundred of 1,000 messages, against the second hundred": (ratio, 1.2)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder for the peers and the trees (about 3 GB), reused")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["peers", "features"])
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        parser.error(f"install these first: {', '.join(missing)}")
    scratch = options.scratch.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    if options.only != "features":
        peers.install(scratch / "peers")
    folders = None if options.only == "peers" else trees.real_and_large(scratch)
    if not options.isolated:  # All that follows has no network but loopback.
        os.execvp("unshare", ["unshare", "-rn", sys.executable, "-m", "benchmarks.speed", "--isolated", *sys.argv[1:]])
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", 1))

    with Service(Lenient()) as service:
        rig = Rig(scratch, service, options.rounds)
        ratios = {} if options.only == "features" else side_by_side(rig)
        if folders:
            ratios |= at_scale(rig, *folders) | long_conversation(rig)
    rows = [
        [name, f"{ratio:.2f}", f"{most:g}" + " (missed)" * (ratio > most)] for name, (ratio, most) in ratios.items()
    ]
    print_table("Headline ratios", ["work", "ratio", "limit"], rows)


if __name__ == "__main__":
    main()
