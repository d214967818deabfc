"""The SWE-bench runner and the retrieval benchmark, proved on a small repository with scripted models."""

import ast
import json
import re
import subprocess
import sys

import pytest

from benchmarks.retrieval import changed_places
from tests.support.program import ROOT, commit_all, git, make_files
from tests.support.projects import shop
from tests.support.script import edit, error, finish, say, shell, together

MEND = together(edit("cart.py", "a - b", "a + b"), finish())


@pytest.fixture
def instances(corral):
    clone = make_files(corral.base / "clones/shop", {"cart.py": "def total(a, b):\n    return a - b\n"})
    commit_all(clone)
    base = git(clone, "rev-parse", "HEAD").strip()
    git(make_files(clone, {"cart.py": "def total(a, b):\n    return a + b\n"}), "commit", "-qam", "The later fix")
    common = {"repo": "acme/shop", "base_commit": base, "patch": git(clone, "diff", base)}
    rows = [common | {"instance_id": f"shop-{n}", "problem_statement": f"total is wrong, report {n}"} for n in (1, 2)]
    make_files(corral.base, {"instances.jsonl": "\n".join(map(json.dumps, rows))})
    return rows


def benchmark(corral, name, *more):
    command = [
        sys.executable,
        "-m",
        f"benchmarks.{name}",
        corral.base / "instances.jsonl",
        corral.base / "clones",
        *more,
    ]
    return subprocess.run(command, cwd=ROOT, env=corral.env, capture_output=True, text=True)


def test_predictions_apply_and_it_goes_on_after_a_quota(corral, instances):
    results = ["--results", corral.base / "predictions.jsonl"]
    corral.service.play(MEND, error(429, "PerDay"))
    assert "Stopped after 1 of 2" in benchmark(corral, "swebench", *results).stderr

    corral.service.play(shell("git log --all --oneline"), say("No idea."))
    assert "with a patch: 1 of 2" in benchmark(corral, "swebench", *results).stdout
    assert "later fix" not in corral.service.results[0]

    first, second = map(json.loads, results[1].read_text().splitlines())
    assert first["instance_id"] == "shop-1"
    assert first["iterations"] == 1
    assert second["model_patch"] == ""
    assert first["cost_usd"]
    git(corral.base / "clones/shop", "apply", "--reverse", "--check", stdin=first["model_patch"].encode())
    assert first["model_name_or_path"] == "corral-gemini-helium"


def test_retrieval_counts_what_the_first_request_shows(corral, instances):
    missed = instances[0] | {"patch": "--- a/other.py\n+++ b/other.py\n@@ -1,1 +1,1 @@\n-a\n+b\n"}
    make_files(corral.base, {"instances.jsonl": "\n".join(map(json.dumps, [instances[0], missed]))})

    assert "| instances | 2 | 50.0% | 50.0% |" in benchmark(corral, "retrieval").stdout


def test_the_fit_learns_from_one_repository_what_finds_the_fix_in_another(corral):
    rows = []
    for repo in ("shop", "market"):
        clone = make_files(corral.base / "clones" / repo, shop())
        commit_all(clone)
        for name in ("src/kappa_2.py", "tests/test_kappa_2.py"):
            (clone / name).write_text((clone / name).read_text().replace("expired", "lapsed").replace("x\n", "y\n"))
        patches = {"patch": git(clone, "diff", "src"), "test_patch": git(clone, "diff", "tests")}
        report = "applyCoupon says that the voucher has expired already"
        rows.append({"repo": repo, "base_commit": "HEAD", "problem_statement": report} | patches)
    make_files(corral.base, {"instances.jsonl": "\n".join(map(json.dumps, rows))})

    printed = benchmark(corral, "fit").stdout

    assert ast.literal_eval(re.search("PIECES = (.*)", printed)[1])["words"] > 0
    assert "| instances | 2 | 100.0% | 100.0% | 100.0% |" in printed


def test_a_changed_place_is_a_removed_line_or_the_line_before_an_addition():
    patch = (
        "--- a/a\n+++ b/a\n@@ -4,5 +4,6 @@\n x\n-y\n+z\n x\n+added\n x\n--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+a\n"
    )

    assert changed_places(patch) == {"a": {5, 6}}
