"""Measure a model's skill with Corral on a task file in HumanEvalFix's format. Flags after -- go to corral."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.evaluation import Evaluation, Row, prepare, share
from benchmarks.grading import CHECK, PROMPT, grade, lay_out

FIELDS = ("task_id", "entry_point", "prompt", "buggy_solution", "test")


def attempt(evaluation: Evaluation, task: Row) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        lay_out(task, Path(folder))
        row = evaluation.corral(task, PROMPT.format(**task), "-C", folder, "--check", CHECK, "--protect", "tests.py")
        return {"solved": grade(task, Path(folder, "solution.py"))} | row


def report(rows: list[Row]) -> list[str]:
    solved = [row for row in rows if row["solved"]]
    return [
        f"solved: {share(len(solved), len(rows))}",
        *(f"within {n} requests: {share(sum(r['iterations'] <= n for r in solved), len(rows))}" for n in (1, 2, 5, 20)),
        f"false successes: {sum(row['status'] == 'done' and not row['solved'] for row in rows)}",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evaluate", description=__doc__)
    parser.add_argument("tasks", type=Path, help="a JSON Lines file of tasks")
    return prepare(parser, FIELDS, "evaluation.jsonl").run(attempt, report)


if __name__ == "__main__":
    sys.exit(main())
