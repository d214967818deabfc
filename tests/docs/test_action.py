"""The GitHub Action's last step, run as a runner would run it."""

import os
import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from tests.support.program import BUG, ROOT, commit_all, git, make_files
from tests.support.script import edit, finish, together

ACTION = (ROOT / "action.yml").read_text()


def run_step(corral, **inputs):
    script = textwrap.dedent(ACTION.rpartition("      run: |\n")[2])
    (corral.base / "runner").mkdir()
    (corral.base / "runner/corral").symlink_to(sys.prefix)
    env = corral.env | {"RUNNER_TEMP": f"{corral.base}/runner", "GITHUB_OUTPUT": f"{corral.base}/output"}
    env |= {name: inputs.get(given, "") for name, given in re.findall(r"(\w+): \$\{\{ inputs\.(\w+) \}\}", ACTION)}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=corral.base, env=env, capture_output=True)
    form = r"status=(.*)\npatch=(.*)\nanswer<<(\w+)\n((?s:.*))\n\3\nevidence=(.*)\n"
    status, patch, _, answer, evidence = re.fullmatch(form, (corral.base / "output").read_text()).groups()
    return done.returncode, status, evidence, answer, (corral.base / patch).read_bytes()


@pytest.mark.parametrize("flags", ["--protect=tests.py\r\n\n  --max-iterations=3\n", "--dry-run"])
def test_inputs_are_data_and_the_outputs_are_true(corral, flags):
    commit_all(corral.with_calculator(buggy=True).workspace)
    prompt, answer = 'mend "it" $(touch ran) `touch ran`', "Mended.\nstatus=other\nEOF"
    corral.service.play(together(edit("pkg/calculator.py", BUG[1], BUG[0]), finish(answer)))

    *outputs, patch = run_step(corral, prompt=prompt, check="python tests.py", flags=flags, workspace="calculator")

    assert outputs == [0, "done", "fixed", answer]
    assert prompt in corral.service.requests[0].texts[0]
    assert not (corral.base / "ran").exists()
    git(corral.workspace, "apply", *["-R"] * (flags != "--dry-run"), stdin=patch)


def test_the_step_fails_with_the_task(corral):
    corral.service.play(finish("No access.", done=False))

    assert run_step(corral, prompt="go", workspace="calculator") == (6, "blocked", "", "No access.", b"")


def test_a_proof_can_be_asked_for(corral):
    corral.service.play(then=finish("Done."))

    outputs = run_step(corral, prompt="go", check="true", prove="true", workspace="calculator")

    assert outputs[:3] == (5, "check_failed", "passes")


def test_no_input_is_written_into_a_script():
    assert all(re.match(r" +(value|[A-Z]+): ", line) for line in ACTION.splitlines() if "${{" in line)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_documented_workflow_passes_actionlint(base):
    workflow = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/scripting.md").read_text(), re.S)[1]
    make_files(base, {".corral/action.yml": ACTION, ".github/workflows/mend.yml": workflow})
    git(base, "init", "-q")

    linted = subprocess.run(["actionlint"], cwd=base, env=os.environ, capture_output=True, text=True)

    assert linted.returncode == 0, linted.stdout
