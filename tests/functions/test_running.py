"""run_python_file and run_command."""

import py_compile
import time
import tracemalloc
import uuid

import pytest

from tests.support.program import processes_with, wait_until
from tests.support.script import call, edit, shell


def run(path, *args):
    return call("run_python_file", file_path=path, args=list(args))


def test_arguments_stay_arguments(tools):
    tools.files({"-a b.py": "import sys; print(sys.argv[1:]); sys.exit('failed')"})

    assert tools(run("-a b.py", "3 + 5", "$(id); *")) == "Exit code 1\n['3 + 5', '$(id); *']\nfailed"


def test_only_python_files_are_run(tools):
    tools.files({"a.txt": ""})

    assert "not a .py file" in tools(run("a.txt"))
    assert "does not exist" in tools(run("b.py"))


@pytest.mark.parametrize("sandboxed", [True, False])
def test_a_line_comes_back_with_the_timeout_and_the_whole_group_ends(tools, sandboxed):
    marker = f"child-{uuid.uuid4()}"
    tools.new_run(sandboxed=sandboxed, script_timeout=2)
    child = f"subprocess.Popen(['bash', '-c', 'sleep 60; :', '{marker}'])"
    tools.files({"a.py": f"import subprocess, time; print('before'); {child}; time.sleep(60)"})
    result = tools(run("a.py"))

    assert result.startswith("Timed out after 2 s")
    assert "\nbefore\n" in result
    wait_until(lambda: not processes_with(marker), 5)


def test_input_meets_the_end_of_the_file(tools):
    tools.files({"a.py": "print('before'); input()"})

    assert "before" in (result := tools(run("a.py")))
    assert "EOFError" in result


def test_a_signal_and_undecodable_output_are_reported(tools):
    assert tools(shell(r"printf 'caf\xe9'; kill -SEGV $$")) == "Exit code 139\ncaf\ufffd"
    assert tools(shell("yes | head -1")) == "Exit code 0\ny"


def test_fifty_megabytes_keep_their_head_and_tail_in_little_memory(tools):
    tools(shell("true"))
    tracemalloc.start()
    result = tools(shell("echo first; yes | head -c 50000000; echo last"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert result.startswith("Exit code 0\nfirst")
    assert "\nlast\n" in result
    assert "left out" in result
    assert len(result) < 10_400
    assert peak < 15_000_000


@pytest.mark.parametrize("by_command", [False, True])
def test_stale_bytecode_never_runs(tools, by_command):
    tools.files({"value.py": "x = 1", "a.py": "import value; print(value.x)"})
    source = tools.root / "value.py"
    py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    second = int(source.stat().st_mtime)

    tools(
        shell(f"echo -n 'x = 2' > value.py; touch -d @{second} value.py") if by_command else edit("value.py", "1", "2")
    )

    assert tools(run("a.py")) == "Exit code 0\n2"
    assert source.stat().st_mtime <= time.time()


def test_the_model_may_ask_for_more_time_up_to_the_limit(corral):
    asking = call("run_command", command="sleep 0.5", timeout=0.1)
    (result,) = corral.results(asking)
    assert result.startswith("Timed out after 0.1 s")
    assert "up to 600" in result
    assert "120 s" in (told := corral.service.requests[0].texts[0])
    assert "bash on Linux" in told
    assert all(fact in told for fact in ("no network", "Git is read-only", "Background processes end"))

    (result,) = corral.results(call("run_command", command="sleep 5", timeout=60), flags=["--script-timeout", "0.2"])
    assert result.startswith("Timed out after 0.2 s")
    assert "--script-timeout" in result


def test_output_is_what_a_terminal_would_show(tools):
    bar = r"printf '\r\033[32m%d%%\033[0m\033[K' $i"
    redraws = f"for i in $(seq 300); do {bar}; done"

    assert tools(shell(f"{redraws}; echo; echo error: one; {redraws}")) == "Exit code 0\n300%\nerror: one\n300%"
    assert tools(shell(r"printf 'a 1\nb 1\n\033[2Aa 2\nb 2\n'")) == "Exit code 0\na 2\nb 2"


def test_a_failure_in_the_middle_is_shown_and_the_rest_can_be_searched(tools):
    result = tools(shell("seq -f 'test %g passes as it should' 900 | sed '450s/passes/FAILED/'"))
    assert "test 450 FAILED" in result
    assert "test 300 " not in result
    assert "test 900 " in result

    kept = result.split("All of it is in ")[1].split(":")[0]
    assert tools(shell(f"sed -n 300p {kept}")) == "Exit code 0\ntest 300 passes as it should"
