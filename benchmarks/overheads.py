"""Time Corral's own share of a proof, and of a command beside a large build folder."""

import argparse
import subprocess
from pathlib import Path

from benchmarks import trees
from benchmarks.features import proof
from benchmarks.peer_wires import Service
from benchmarks.rig import CORRAL, Case, Rig
from benchmarks.tables import print_table
from tests.support import wire
from tests.support.program import ROOT
from tests.support.script import say


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overheads", description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder for Django's source, reused")
    parser.add_argument("projects", type=Path, nargs="*", help="each has been built")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    scratch = options.scratch.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    django = trees.django(scratch)
    subprocess.run("git init -q && git add -A", shell=True, cwd=django, check=True)
    cases = {
        "a small start": Case([CORRAL, "go"], ROOT, [say()]),
        "`--check` on 7,000 files": proof(django),
        "the same with `--prove`": proof(django, "--prove"),
    }
    cases |= {
        f"a command in {path.name}": Case([CORRAL, "-C", ".", "--exec", "true"], path) for path in options.projects
    }
    with Service(wire.Gemini()) as service:
        figures = Rig(scratch, service, options.rounds).compare(cases)
    unit = figures["a small start"].wall
    rows = [[name, f"{these.wall / unit:.2f}"] for name, these in figures.items()]
    print_table(f"Against a small start, which took {unit:.2f} s", ["", "time"], rows)


if __name__ == "__main__":
    main()
