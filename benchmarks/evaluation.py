"""What the two evaluations share: run Corral over tasks, keep each result at once, and go on after a quota."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corral.engine.model import CONTEXT_FULL

Row = dict[str, Any]
CORRAL = Path(sys.executable).with_name("corral")
MODELS_OWN_FAILURES = ("The model's reply", CONTEXT_FULL)


class Stopped(Exception):
    """The attempt says nothing about the model (a quota, an outage, a bad flag), so it is not counted."""


@dataclass(frozen=True)
class Evaluation:
    options: argparse.Namespace
    flags: list[str]
    """For corral."""
    key: str
    tasks: list[Row]
    rows: dict[str, Row]

    def corral(self, task: Row, prompt: str, *rules: object) -> Row:
        """The result line's figures."""
        command = [CORRAL, *self.flags, "--json", *map(str, rules), "-"]
        done = subprocess.run(command, input=prompt, capture_output=True, encoding="utf-8", errors="replace")
        folder = self.options.transcripts
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{task[self.key].replace('/', '-')}.jsonl").write_text(done.stdout, encoding="utf-8")
        if not done.stdout.strip().endswith("}"):
            raise Stopped(done.stderr or "corral gave no result.")
        result = json.loads(done.stdout.splitlines()[-1])
        if result["exit_code"] not in (0, 3, 5, 6) and not result["error"].startswith(MODELS_OWN_FAILURES):
            raise Stopped(result["error"])
        return {name: result[name] for name in ("model", "status", "iterations", "usage", "cost_usd")}

    def run(self, attempt: Callable[["Evaluation", Row], Row], report: Callable[[list[Row]], list[str]]) -> int:
        """Attempt each task that has no row yet, and print the report. Returns the exit code."""
        lock = threading.Lock()
        reasons: list[str] = []
        rows = self.rows

        def work(task: Row) -> None:
            if reasons:
                return
            try:
                row = {self.key: task[self.key], "flags": self.flags} | attempt(self, task)
            except Stopped as reason:
                reasons.append(str(reason))
                return
            with lock, self.options.results.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")
                rows[row[self.key]] = row
                print(f"[{len(rows)}/{len(self.tasks)}] {row[self.key]}: {row['status']}", file=sys.stderr)

        with tempfile.TemporaryDirectory() as records, ThreadPoolExecutor(self.options.jobs) as pool:
            os.environ["XDG_STATE_HOME"] = records
            try:
                list(pool.map(work, [task for task in self.tasks if task[self.key] not in rows]))
            except KeyboardInterrupt:
                reasons.append("Interrupted.")
        done = list(rows.values())
        if done:
            print(f"model: {', '.join(sorted({row['model'] for row in done}))}", *report(done), *_spent(done), sep="\n")
        if reasons:
            again = "The same command goes on from here."
            print(f"Stopped after {len(rows)} of {len(self.tasks)}: {reasons[0]}\n{again}", file=sys.stderr)
        return 1 if reasons else 0


def prepare(parser: argparse.ArgumentParser, fields: Sequence[str], results: str) -> Evaluation:
    """The parser has a `tasks` argument already. The first of `fields` names a task."""
    parser.add_argument("--results", type=Path, default=Path(results), help="tasks that are in it are skipped")
    parser.add_argument("--transcripts", type=Path, help="a folder for each task's events")
    parser.add_argument("--limit", type=int, help="only the first so many tasks")
    parser.add_argument("--jobs", type=int, default=1, help="tasks at a time")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])
    flags = sys.argv[split + 1 :]
    key = fields[0]
    try:
        tasks = [{name: task[name] for name in fields} for task in read_rows(options.tasks)[: options.limit]]
        earlier = {row[key]: row for row in read_rows(options.results)} if options.results.exists() else {}
    except (KeyError, OSError, TypeError, ValueError) as error:
        parser.error(f"cannot read the tasks or the results: {error!r}. A task has {', '.join(fields)}.")
    if not tasks or options.jobs < 1:
        parser.error("there must be at least one task and one job")
    if any(row["flags"] != flags for row in earlier.values()):
        parser.error(f"{options.results} was made with other flags. Give another --results.")
    rows = {task[key]: earlier[task[key]] for task in tasks if task[key] in earlier}
    return Evaluation(options, flags, key, tasks, rows)


def read_rows(path: Path) -> list[Row]:
    """JSON Lines, or one JSON array."""
    text = path.read_text(encoding="utf-8-sig")
    if text.lstrip().startswith("["):
        return json.loads(text)
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def share(count: int, of: int) -> str:
    return f"{count} of {of} ({count / of:.1%})"


def _spent(rows: list[Row]) -> list[str]:
    costs = [row["cost_usd"] for row in rows]
    return [
        f"tokens: {sum(row['usage']['total_tokens'] for row in rows)}",
        f"cost: {'unknown' if None in costs else f'${sum(costs):.4f}'}",
        f"requests: {sum(row['iterations'] for row in rows)}",
    ]
