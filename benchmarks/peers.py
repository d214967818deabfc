"""The other agents: how each is installed and started, and its shortest fair way through each task.

Fair means that it sees a file before it changes it, and sees the tests pass before it says so.
"""

import json
import shutil
import subprocess
from pathlib import Path

from benchmarks.rig import CORRAL, MODEL, Case, Rig
from tests.support.program import BUG, ROOT, commit_all, make_files
from tests.support.script import call, edit, say, shell, together

NPM = {"pi": "@mariozechner/pi-coding-agent@0.73.1", "gemini-cli": "@google/gemini-cli@0.72.0"}
PYPI = {"aider": "aider-chat==0.86.2", "mini-swe-agent": "mini-swe-agent==2.4.6"}
PEERS = [*NPM, *PYPI]

QUESTION, TASK = "what is this project?", "3 + 7 * 2 should not be 20; fix it"
SOURCE, TEST, LOOK = "pkg/calculator.py", "python tests.py", "tail -n +1 *.py pkg/*.py"
RIGHT = 'PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}'
WRONG = RIGHT.replace(*BUG)
SUBMIT = call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
FIXES = {
    "Corral": [together(edit(SOURCE, WRONG, RIGHT), shell(TEST)), say()],
    "pi": [
        call("bash", command=LOOK),
        together(call("edit", path=SOURCE, edits=[{"oldText": WRONG, "newText": RIGHT}]), call("bash", command=TEST)),
        say(),
    ],
    "gemini-cli": [
        call("read_file", file_path=SOURCE),
        together(
            call("replace", file_path=SOURCE, instruction="Mend it.", old_string=WRONG, new_string=RIGHT),
            call("run_shell_command", command=TEST, wait_for_previous=True),
        ),
        say(),
    ],
    "aider": [
        say(f"Please add {SOURCE} to the chat."),
        say(f"{SOURCE}\n```python\n<<<<<<< SEARCH\n{WRONG}\n=======\n{RIGHT}\n>>>>>>> REPLACE\n```"),
    ],
    "mini-swe-agent": [
        call("bash", command=LOOK),
        call("bash", command=f"sed -i 's|^PRECEDENCE.*|{RIGHT}|' {SOURCE} && {TEST}"),
        SUBMIT,
    ],
}


def install(folder: Path) -> None:
    for name, package in NPM.items():
        if not (folder / name / "node_modules/.bin").exists():
            subprocess.run(["npm", "install", "--silent", "--prefix", folder / name, package], check=True)
    for name, package in PYPI.items():
        if not any((folder / name).glob("lib/*/site-packages/litellm")):
            subprocess.run(["uv", "venv", "-q", "--clear", "--python", "3.11", folder / name], check=True)
            subprocess.run(
                ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder / name, package], check=True
            )


def lay_out_calculator(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "calculator", folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / SOURCE).write_text((folder / SOURCE).read_text().replace(RIGHT, WRONG))
    commit_all(folder)
    return folder


def cases(rig: Rig, fix: bool) -> dict[str, Case]:
    tools, folder, url = rig.scratch / "peers", rig.scratch / "calculator", rig.service.url
    quiet = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "telemetry": {"enabled": False},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    providers = {"providers": {"google": {"baseUrl": f"{url}/v1beta"}}}
    make_files(rig.home, {".gemini/settings.json": json.dumps(quiet), ".pi/agent/models.json": json.dumps(providers)})
    env = {
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "PI_OFFLINE": "1",
        "PI_TELEMETRY": "0",
        "GEMINI_API_BASE": f"{url}/v1beta",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
    }
    aider = (
        "--yes-always --no-check-update --no-analytics --no-show-model-warnings --no-show-release-notes "
        "--no-auto-commits --no-gitignore --no-auto-lint --edit-format diff --auto-test"
    )
    commands = {
        "Corral": [CORRAL, "-C", ".", "-m", MODEL],
        "pi": [tools / "pi/node_modules/.bin/pi", "--provider", "google", "--model", MODEL, "-p"],
        "gemini-cli": [tools / "gemini-cli/node_modules/.bin/gemini", "-m", MODEL, "--yolo", "-p"],
        "aider": [tools / "aider/bin/aider", "--model", f"gemini/{MODEL}", *aider.split(), "--test-cmd", TEST, "-m"],
        "mini-swe-agent": [
            tools / "mini-swe-agent/bin/mini",
            "-m",
            f"gemini/{MODEL}",
            "-y",
            "--exit-immediately",
            "-t",
        ],
    }
    return {
        name: Case(
            [*command, TASK if fix else QUESTION],
            folder,
            FIXES[name] if fix else [SUBMIT if name == "mini-swe-agent" else say("A calculator.")],
            env=env,
            prepare=lambda: lay_out_calculator(folder),
            verify=lambda service: (RIGHT in (folder / SOURCE).read_text()) == fix,
        )
        for name, command in commands.items()
    }
