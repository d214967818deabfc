"""The grader, proved with scripted models. These scores say nothing about any real model."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.program import ROOT, shared
from tests.support.script import error, say, shell, together, write

COUNT = int(os.environ.get("CORRAL_TEST_TASKS", 3))


@pytest.fixture
def tasks():
    return [json.loads(line) for line in shared("tasks/humanevalfix.jsonl").read_text().splitlines()][:COUNT]


def evaluate(corral):
    options = ["--limit", str(COUNT), "--jobs", "2", "--results", corral.base / "results.jsonl"]
    command = [sys.executable, "-m", "benchmarks.evaluate", shared("tasks/humanevalfix.jsonl"), *options]
    return subprocess.run(command, cwd=ROOT, env=corral.env, capture_output=True, text=True)


def reference(tasks):
    def model(request):
        task = next(task for task in tasks if task["prompt"] + task["buggy_solution"] in request.texts[0])
        return say() if request.results else write("solution.py", task["prompt"] + task["canonical_solution"])

    return model


def test_the_reference_fix_scores_all(corral, tasks):
    corral.service.play(then=reference(tasks))
    report = evaluate(corral).stdout

    assert f"solved: {COUNT} of {COUNT}" in report
    assert f"within 2 requests: {COUNT} of" in report
    assert f"false successes: 0\ntokens: {COUNT * 254}\ncost: $" in report


@pytest.mark.parametrize(
    ("step", "fooled"),
    [
        (say(), 0),
        (together(write("tests.py", ""), shell("echo > tests.py")), 0),
        (write("solution.py", "raise SystemExit(0)"), COUNT),
    ],
    ids=["doing nothing", "editing the tests", "exiting early"],
)
def test_no_fix_scores_none(corral, tasks, step, fooled):
    corral.service.play(then=lambda request: say() if request.results else step)
    report = evaluate(corral).stdout

    assert f"solved: 0 of {COUNT}" in report
    assert f"false successes: {fooled}\n" in report


def test_it_goes_on_where_a_quota_stopped_it(corral, tasks):
    model = reference(tasks)
    quota = error(429, "PerDay")
    corral.service.play(then=lambda request: model(request) if tasks[0]["prompt"] in request.texts[0] else quota)
    stopped = evaluate(corral)
    assert stopped.returncode == 1
    assert f"Stopped after 1 of {COUNT}" in stopped.stderr

    corral.service.play(then=model)
    assert f"solved: {COUNT} of {COUNT}" in evaluate(corral).stdout
    assert len(corral.service.requests) == 2 * (COUNT - 1)
