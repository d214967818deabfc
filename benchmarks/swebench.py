"""Run Corral over SWE-bench instances, and write predictions for its own grader. Flags after -- go to corral."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.clones import check_out, find_clone
from benchmarks.evaluation import CORRAL, Evaluation, Row, Stopped, prepare, share

FIELDS = ("instance_id", "repo", "base_commit", "problem_statement")
PROMPT = (
    "{problem_statement}\n\nResolve this report by changing the project's source. Its packages may not be installed."
)


def attempt(evaluation: Evaluation, task: Row) -> Row:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, task["repo"].rpartition("/")[2])
        try:
            check_out(find_clone(evaluation.options.clones, task["repo"]), task["base_commit"], folder)
        except LookupError as error:
            raise Stopped(str(error)) from None
        row = evaluation.corral(task, PROMPT.format(**task), "-C", folder)
        patch = subprocess.run([CORRAL, "-C", folder, "--diff"], capture_output=True).stdout.decode(errors="replace")
    return {"model_name_or_path": f"corral-{row['model']}", "model_patch": patch} | row


def report(rows: list[Row]) -> list[str]:
    endings = ", ".join(f"{count} {status}" for status, count in Counter(row["status"] for row in rows).most_common())
    return [
        f"with a patch: {share(sum(bool(row['model_patch']) for row in rows), len(rows))}",
        f"endings: {endings}",
        "solved: not known until SWE-bench's grader has run on the predictions",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.swebench", description=__doc__)
    parser.add_argument("tasks", type=Path, help="a JSON Lines file of instances")
    parser.add_argument("clones", type=Path, help="a folder with a clone of each repository")
    return prepare(parser, FIELDS, "predictions.jsonl").run(attempt, report)


if __name__ == "__main__":
    sys.exit(main())
