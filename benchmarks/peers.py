"""The other agents: how each is installed and started, and its shortest fair way through a job.

Fair means that it is shown the lines before it changes them, and has the tests run before it ends.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

from benchmarks.jobs import Job
from benchmarks.rig import CORRAL, MODEL, Case, Rig
from tests.support.program import make_files
from tests.support.script import call, edit, finish, say, shell, together

NPM = {
    "codex": ["@openai/codex@0.177.4"],
    "claude": ["@anthropic-ai/claude-code@2.1.358"],
    "pi": ["@earendil-works/pi-coding-agent@1.11.0", "node@22"],
    "gemini-cli": ["@google/gemini-cli@0.72.0"],
}
AIDER = "aider-chat==0.86.2"
PEERS = [*NPM, "aider"]
QUESTION = "what is this project?"

AIDER_FLAGS = (
    "--yes-always --no-check-update --no-analytics --no-show-model-warnings --no-show-release-notes "
    "--no-auto-commits --no-gitignore --no-auto-lint --edit-format diff --auto-test"
)
CODEX_SETTINGS = """
model = "scripted"
model_provider = "loopback"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.loopback]
name = "loopback"
base_url = "{}/v1"
env_key = "GEMINI_API_KEY"
wire_api = "responses"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "telemetry": {"enabled": False},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def install(folder: Path) -> None:
    for name, packages in NPM.items():
        if not (folder / name / "node_modules/.bin").exists():
            subprocess.run(["npm", "install", "--silent", "--prefix", folder / name, *packages], check=True)
    if not (folder / "aider/bin/aider").exists():
        subprocess.run(["uv", "venv", "-q", "--clear", "--python", "3.11", folder / "aider"], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder / "aider", AIDER], check=True)


def shortest_ways(job: Job) -> dict[str, list[object]]:
    source = job.source
    wrong = job.wrong
    right = job.right
    look = job.look
    test = job.test
    replace = f"p = {source!r}; text = open(p).read(); open(p, 'w').write(text.replace({wrong!r}, {right!r}))"
    mend = f"python -Sc {shlex.quote(replace)} && {test}"
    return {
        "Corral": [together(edit(source, wrong, right), shell(test), finish())],
        "codex": [call("exec_command", cmd=look, login=False), call("exec_command", cmd=mend, login=False), say()],
        # Its Edit tool wants a Read of that file first, which would be one more request.
        "claude": [call("Bash", command=look), call("Bash", command=mend), say()],
        "pi": [
            call("bash", command=look),
            together(
                call("edit", path=source, edits=[{"oldText": wrong, "newText": right}]), call("bash", command=test)
            ),
            say(),
        ],
        "gemini-cli": [
            call("run_shell_command", command=look),
            together(
                call("replace", file_path=source, instruction="Mend it.", old_string=wrong, new_string=right),
                call("run_shell_command", command=test, wait_for_previous=True),
            ),
            say(),
        ],
        "aider": [
            say(f"Please add {source} to the chat."),
            say(f"{source}\n```python\n<<<<<<< SEARCH\n{wrong}\n=======\n{right}\n>>>>>>> REPLACE\n```"),
        ],
    }


def cases(rig: Rig, job: Job, fix: bool) -> dict[str, Case]:
    """With `fix` each agent does the job. Without it, each is asked a question in the job's folder."""
    tools = rig.scratch / "peers"
    url = rig.service.url
    settings = {
        ".gemini/settings.json": json.dumps(GEMINI_SETTINGS),
        ".pi/agent/models.json": json.dumps({"providers": {"google": {"baseUrl": f"{url}/v1beta"}}}),
        ".codex/config.toml": CODEX_SETTINGS.format(url),
    }
    make_files(rig.home, settings)
    env = {
        "PATH": os.pathsep.join([str(tools / "pi/node_modules/node/bin"), rig.env["PATH"]]),
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "a-dummy-key",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "PI_OFFLINE": "1",
        "PI_TELEMETRY": "0",
        "GEMINI_API_BASE": f"{url}/v1beta",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    programs = {name: tools / name / "node_modules/.bin" / name.removesuffix("-cli") for name in NPM}
    commands = {
        "Corral": [CORRAL, "-C", ".", "-m", MODEL],
        "codex": [programs["codex"], "exec", "-s", "workspace-write"],
        "claude": [programs["claude"], "--allowedTools", "Bash", "-p"],
        "pi": [programs["pi"], "--provider", "google", "--model", MODEL, "-p"],
        "gemini-cli": [programs["gemini-cli"], "-m", MODEL, "--yolo", "-p"],
        "aider": [tools / "aider/bin/aider", "--model", f"gemini/{MODEL}", *AIDER_FLAGS.split()],
    }
    commands["aider"] += ["--test-cmd", job.test, "-m"]
    ways = shortest_ways(job)

    def case(name: str) -> Case:
        if not fix:
            return Case([*commands[name], QUESTION], job.folder, [say("A calculator.")], env=env, prepare=job.reset)

        def is_fair(service) -> bool:
            # The lines must be in the request that the edit answers, and a peer that ends by words must see the tests.
            sent = [json.dumps(request.body) for request in service.requests]
            wrong_lines = json.dumps(job.wrong.strip())[1:-1]
            if name in ("Corral", "aider"):
                return job.is_done and wrong_lines in sent[-1]
            return job.is_done and wrong_lines in sent[-2] and "\\nOK" in sent[-1]

        return Case([*commands[name], job.task], job.folder, ways[name], env=env, prepare=job.reset, verify=is_fair)

    return {name: case(name) for name in commands}
