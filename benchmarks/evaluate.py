"""Measure a model's skill with Corral on a task file in HumanEvalFix's format. Flags after -- go to corral."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.grading import CHECK, PROMPT, grade, lay_out
from corral.engine.model import CONTEXT_FULL

Row = dict[str, Any]
CORRAL = Path(sys.executable).with_name("corral")
FIELDS = ("task_id", "entry_point", "prompt", "buggy_solution", "test")
MODELS_OWN_FAILURES = ("The model's reply", CONTEXT_FULL)


class Stopped(Exception):
    """The attempt says nothing about the model (a quota, an outage, a bad flag), so it is not counted."""


def attempt(task: Row, flags: list[str]) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        lay_out(task, Path(folder))
        rules = ["--json", "-C", folder, "--check", CHECK, "--protect", "tests.py"]
        done = subprocess.run([CORRAL, *flags, *rules, PROMPT.format(**task)], capture_output=True, text=True)
        if not done.stdout.strip().endswith("}"):
            raise Stopped(done.stderr or "corral gave no result.")
        result = json.loads(done.stdout.splitlines()[-1])
        if result["exit_code"] not in (0, 3, 5) and not result["error"].startswith(MODELS_OWN_FAILURES):
            raise Stopped(result["error"])
        kept = {name: result[name] for name in ("model", "status", "iterations", "usage", "cost_usd")}
        return {"task_id": task["task_id"], "flags": flags, "solved": grade(task, Path(folder, "solution.py"))} | kept


def evaluate(tasks: list[Row], rows: dict[str, Row], flags: list[str], results: Path, jobs: int) -> str | None:
    """Attempt each task that has no row yet. Returns why it stopped early, if it did."""
    lock, reasons = threading.Lock(), list[str]()

    def work(task: Row) -> None:
        try:
            row = None if reasons else attempt(task, flags)
        except Stopped as reason:
            reasons.append(str(reason))
            return
        if row:
            with lock, results.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")
                rows[row["task_id"]] = row
                verdict = "solved" if row["solved"] else "not solved"
                print(f"[{len(rows)}/{len(tasks)}] {row['task_id']}: {verdict}, {row['status']}", file=sys.stderr)

    with ThreadPoolExecutor(jobs) as pool:
        try:
            list(pool.map(work, [task for task in tasks if task["task_id"] not in rows]))
        except KeyboardInterrupt:
            reasons.append("Interrupted.")
    return reasons[0] if reasons else None


def report(rows: list[Row]) -> str:
    def share(count: int) -> str:
        return f"{count} of {len(rows)} ({count / len(rows):.1%})"

    solved, costs = [row for row in rows if row["solved"]], [row["cost_usd"] for row in rows]
    return "\n".join(
        [
            f"model: {', '.join(sorted({row['model'] for row in rows}))}",
            f"solved: {share(len(solved))}",
            *(f"within {n} requests: {share(sum(row['iterations'] <= n for row in solved))}" for n in (2, 5, 20)),
            f"false successes: {sum(row['status'] == 'done' and not row['solved'] for row in rows)}",
            f"tokens: {sum(row['usage']['total_tokens'] for row in rows)}",
            f"cost: {'unknown' if None in costs else f'${sum(costs):.4f}'}",
        ]
    )


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evaluate", description=__doc__)
    parser.add_argument("tasks", type=Path, help="a JSON Lines file of tasks")
    parser.add_argument("--results", type=Path, default=Path("evaluation.jsonl"), help="tasks in it are skipped")
    parser.add_argument("--limit", type=int, help="only the first so many tasks")
    parser.add_argument("--jobs", type=int, default=1, help="tasks at a time")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, flags = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    try:
        tasks = [{name: task[name] for name in FIELDS} for task in read_rows(options.tasks)[: options.limit]]
        earlier = {row["task_id"]: row for row in read_rows(options.results)} if options.results.exists() else {}
    except (KeyError, OSError, TypeError, ValueError) as error:
        parser.error(f"cannot read the tasks or the results: {error!r}. A task has {', '.join(FIELDS)}.")
    if not tasks or options.jobs < 1:
        parser.error("there must be at least one task and one job")
    if any(row["flags"] != flags for row in earlier.values()):
        parser.error(f"{options.results} was made with other flags. Give another --results.")

    rows = {task["task_id"]: earlier[task["task_id"]] for task in tasks if task["task_id"] in earlier}
    with tempfile.TemporaryDirectory() as records:
        os.environ["XDG_STATE_HOME"] = records
        reason = evaluate(tasks, rows, flags, options.results, options.jobs)
    if rows:
        print(report(list(rows.values())))
    if reason:
        print(
            f"Stopped after {len(rows)} of {len(tasks)}: {reason}\nThe same command goes on from here.", file=sys.stderr
        )
    return 1 if reason else 0


if __name__ == "__main__":
    sys.exit(main())
