name: Corral
description: Give a coding task to a model, in a sandbox. The step fails unless the task is done.

inputs:
  prompt:
    description: The task.
    required: true
  check:
    description: A command that must pass for the task to count as done.
    default: ""
  prove:
    description: With true, the check must also fail without the fix.
    default: "false"
  flags:
    description: >-
      More flags, one to a line, such as --protect=tests. With --model=openai:MODEL or --model=anthropic:MODEL,
      give the step OPENAI_API_KEY or ANTHROPIC_API_KEY in place of GEMINI_API_KEY.
    default: ""
  workspace:
    description: Where to work.
    default: .

outputs:
  status:
    description: done, check_failed, needs_review, blocked, limit, api_error, usage, error or interrupted.
    value: ${{ steps.run.outputs.status }}
  evidence:
    description: What the check has shown - fixed, proved, revised or passes. It is empty if there is none, or it fails.
    value: ${{ steps.run.outputs.evidence }}
  answer:
    description: The model's answer. With --schema it is JSON.
    value: ${{ steps.run.outputs.answer }}
  patch:
    description: The path of a file that holds the changes, for git apply.
    value: ${{ steps.run.outputs.patch }}

runs:
  using: composite
  steps:
    - name: Install Corral
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/corral-uv"
        "$RUNNER_TEMP/corral-uv/bin/pip" install --quiet uv==0.14.0
        # A copy, because uv writes to uv.lock, which has the version of every package.
        source=$(mktemp -d "$RUNNER_TEMP/corral-source.XXXXXX")
        cp -R "$GITHUB_ACTION_PATH/." "$source"
        UV_PROJECT_ENVIRONMENT="$RUNNER_TEMP/corral" "$RUNNER_TEMP/corral-uv/bin/uv" sync --quiet --project "$source" \
          --python 3.11 --no-default-groups --all-extras --no-editable --compile-bytecode

    - name: Turn on the sandbox's full level
      if: runner.environment == 'github-hosted' && runner.os == 'Linux'
      shell: bash
      run: sudo -n sysctl -q kernel.apparmor_restrict_unprivileged_userns=0 || echo "Corral will use the basic level."

    - name: Run the task
      id: run
      shell: bash
      env: # Inputs reach the shell as variables, so that no text in them is run.
        PROMPT: ${{ inputs.prompt }}
        CHECK: ${{ inputs.check }}
        PROVE: ${{ inputs.prove }}
        FLAGS: ${{ inputs.flags }}
        WORKSPACE: ${{ inputs.workspace }}
      run: |
        programs=$RUNNER_TEMP/corral/bin
        out=$(mktemp -d "$RUNNER_TEMP/corral-run.XXXXXX")
        flags=("--workspace=$WORKSPACE" ${CHECK:+"--check=$CHECK"})
        case $PROVE in true) flags+=(--prove) ;; false | "") ;; *) flags+=("--prove=$PROVE") ;; esac
        while read -r flag; do flags+=(${flag:+"$flag"}); done <<< "${FLAGS//$'\r'/}"

        # What the model writes must not be taken for a command to the runner.
        mark=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$mark"
        code=0
        "$programs/corral" --json "${flags[@]}" - <<< "$PROMPT" > "$out/events.jsonl" || code=$?

        "$programs/python" -I - "$out" "$mark" >> "$GITHUB_OUTPUT" <<'PYTHON'
        import json, os, pathlib, subprocess, sys
        out, mark = pathlib.Path(sys.argv[1]), sys.argv[2]
        events = {event["type"]: event for event in map(json.loads, (out / "events.jsonl").open())}
        result, patch = events["result"], out / "changes.patch"
        patch.write_text(events.get("patch", {}).get("patch", ""), errors="surrogateescape", newline="")
        if result["run_id"] and result["changes"] and not result["taken_back"]:
            diff = [pathlib.Path(sys.executable).with_name("corral"), "-C", os.environ["WORKSPACE"], "--diff"]
            subprocess.run([*diff, result["run_id"]], stdout=patch.open("wb"), check=True)
        answer = result["answer"] if isinstance(result["answer"], str | None) else json.dumps(result["answer"])
        print(f"status={result['status']}\npatch={patch}\nanswer<<{mark}\n{answer or ''}\n{mark}")
        print(f"evidence={result['evidence'] or ''}")
        print(answer or "", result["error"] or "", sep="\n", file=sys.stderr)
        PYTHON
        echo "::$mark::"
        exit "$code"
