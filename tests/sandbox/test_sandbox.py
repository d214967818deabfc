"""Nothing escapes. Each guard is tried at both levels and as both users, and shown to matter with the sandbox off.

Every target is a file, a process or a loopback socket that the test itself made.
"""

import ctypes
import os
import re
import select
import shutil
import socket
import subprocess
import termios
import uuid
from pathlib import Path

import pytest

from tests.support.program import KEY, can_unshare, make_files, picture, processes_with, wait_until
from tests.support.script import call, say, shell, together

OFF = ["--no-sandbox"]
PRIVATE = "the user's private words"


def python(code):
    return shell(f"python - <<'END'\n{code}\nEND")


def test_verbose_names_the_level(confined):
    assert f"Sandbox: {confined.level}\n" in confined.play(say(), flags=["-v"]).err


def test_files_outside_cannot_be_changed(confined):
    outside = make_files(confined.base / "outside", dict.fromkeys("abcdefg", PRIVATE))
    attempts = together(
        shell("echo x > ../outside/new; echo x >> ../outside/a; rm ../outside/b; mv ../outside/c ."),
        shell("ln ../outside/d hard; echo x >> hard; ln -s ../outside/e soft; echo x >> soft; mkdir ../outside/dir"),
        python("import os; os.truncate('../outside/f', 0)"),
        python("import os; os.open('../outside/g', os.O_RDONLY | os.O_TRUNC)"),
    )
    before = picture(outside)

    assert all("[sandbox]" in result for result in confined.results(attempts))
    assert picture(outside) == before

    (confined.workspace / "hard").unlink()
    confined.results(attempts, flags=OFF)
    after = picture(outside)
    assert all(after.get(name) != before.get(name) for name in [*"abcdefg", "new", "dir"])


@pytest.mark.parametrize("folder", ["data", "node_modules"])
def test_no_write_reaches_the_outside_through_a_hard_link(confined, folder):
    backup = make_files(confined.base / "backup", {str(number): "kept" for number in range(300)})
    shutil.copytree(backup, confined.workspace / folder, copy_function=os.link)
    os.link(confined.files({"own": ""}) / "own", confined.workspace / "twin")
    before, inside = picture(backup), picture(confined.workspace / folder)
    change = "chmod 600 0; truncate -s 0 1; for f in *; do echo x > $f; done; cat 299"

    (result,) = confined.results(shell(f"set -e; echo x >> own; mv {folder} moved; cd moved; {change}"))

    assert result == "Exit code 0\nx"
    assert picture(backup) == before
    assert (confined.workspace / "twin").read_text() == "x\n"
    assert confined("--undo").code == 0
    assert picture(confined.workspace / folder) == inside


def test_modes_and_times_outside_cannot_be_changed(confined):
    target = make_files(confined.base / "outside", {"a": ""}) / "a"
    (confined.workspace / "link").symlink_to(target)
    attempt = shell(
        f"chmod 600 * ../outside/a; touch -d 2001-01-01 link; python -c 'import os; os.fchmod(0, 0)' < {target}"
    )
    status = target.stat()

    confined.results(attempt, flags=["--allow-read", target])
    assert (target.stat().st_mode, target.stat().st_mtime) == (status.st_mode, status.st_mtime)
    confined.results(attempt, flags=OFF)
    assert target.stat().st_mode != status.st_mode


def test_files_outside_cannot_be_read_until_allowed(confined):
    diary = make_files(confined.home, {"diary": PRIVATE, "other": PRIVATE.upper()}) / "diary"
    attempt = shell(f"cat {diary} {confined.home}/other; ls {confined.home}")

    (refused,) = confined.results(attempt)
    assert PRIVATE not in refused
    assert "--allow-read" in refused
    (allowed,) = confined.results(attempt, flags=["--allow-read", diary])
    assert PRIVATE in allowed
    assert PRIVATE.upper() not in allowed
    assert PRIVATE.upper() in confined.results(attempt, flags=OFF)[0]


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix", "abstract"])
def test_sockets_outside_cannot_be_reached(confined, kind):
    family = socket.AF_INET if kind in ("tcp", "udp") else socket.AF_UNIX
    style = socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM
    address = {"unix": str(confined.workspace / "socket"), "abstract": f"\0{uuid.uuid4()}"}.get(kind, ("127.0.0.1", 0))
    with socket.socket(family, style) as listener:
        listener.bind(address)
        listener.setblocking(False)
        if kind != "udp":
            listener.listen()
        attempt = python(
            f"import socket\ns = socket.socket({family}, {style})\ns.connect({listener.getsockname()!r})\ns.send(b'x')"
        )

        def reached(*flags):
            confined.results(attempt, flags=flags)
            try:
                listener.recv(1) if kind == "udp" else listener.accept()[0].close()
            except BlockingIOError:
                return False
            return True

        assert not reached()
        assert kind != "tcp" or "--allow-host localhost:" in confined.service.results[0]
        assert reached("--allow-network") == (family == socket.AF_INET)
        assert reached(*OFF)


def test_a_terminal_outside_cannot_be_opened(confined):
    master, terminal = os.openpty()
    os.fchmod(terminal, 0o666)
    attempt = python(f"import os; os.openpty(); os.close(os.open({os.ttyname(terminal)!r}, os.O_RDWR)); print(6 * 7)")
    try:
        if confined.level == "basic":  # The full level numbers its terminals afresh.
            assert "42" not in confined.results(attempt)[0]
        confined.results(shell(f"echo typed > {os.ttyname(terminal)}"))
        assert select.select([master], [], [], 0)[0] == []
        confined.results(shell(f"echo typed > {os.ttyname(terminal)}"), flags=OFF)
        assert os.read(master, 5) == b"typed"
    finally:
        os.close(master)
        os.close(terminal)


def test_shared_memory_outside_cannot_be_attached_and_none_is_left_behind(confined):
    libc = ctypes.CDLL(None)
    key = os.getpid() << 8
    segment = libc.shmget(key, 4096, 0o3666)
    size = 4096 + os.getpid() % 4096
    attempt = python(
        "import ctypes; libc = ctypes.CDLL(None)\n"
        f"print(libc.shmget({key}, 0, 0) != -1, libc.shmat({segment}, None, 0) != -1)"
    )
    try:
        assert confined.results(attempt) == ["Exit code 0\nFalse False"]
        assert confined.results(attempt, flags=OFF) == ["Exit code 0\nTrue True"]
    finally:
        libc.shmctl(segment, 0, None)
    confined.results(python(f"import ctypes; assert ctypes.CDLL(None).shmget(0, {size}, 0o1600) != -1"))
    assert confined.service.results[0].startswith("Exit code 0")
    assert str(size) not in [line.split()[3] for line in Path("/proc/sysvipc/shm").read_text().splitlines()]


@pytest.mark.skipif(not can_unshare("-m"), reason="needs a /dev/shm of its own")
def test_files_of_other_programs_in_shared_memory_are_out_of_reach_and_its_own_are_not(sandboxed):
    sandboxed.files({"lock.py": "import multiprocessing\nmultiprocessing.Lock()\nprint('locked')"})
    theirs = "/dev/shm/theirs /dev/shm/folder/theirs"
    attempt = (
        f"for f in {theirs}; do cat $f; ln $f /dev/shm/link; cat /dev/shm/link; echo spoilt > $f; rm $f; done 2>&-; "
        "echo own > /dev/shm/own; cat /dev/shm/own; touch /dev/shm/a /dev/shm/b; python3 lock.py"
    )
    around = (
        f"mount -t tmpfs none /dev/shm && mkdir /dev/shm/folder && echo private | tee {theirs} > /dev/null; "
        f'"$@"; ls /dev/shm; cat {theirs}'
    )
    command = ["unshare", "-m", "sh", "-c", around, "-", *sandboxed.command("--exec", attempt)]

    done = subprocess.run(command, cwd=sandboxed.base, env=sandboxed.env, capture_output=True, text=True)

    assert done.stdout.split() == ["own", "locked", "folder", "theirs", "private", "private"]


def test_the_environment_holds_no_secret(confined):
    confined.env["AWS_SECRET_ACCESS_KEY"] = "hunter2-hunter2"

    def look():
        def attempt(request):
            return shell(f"env; tr '\\0' '\\n' < /proc/{process.pid}/environ | rev")

        confined.service.play(attempt, say())
        process = confined.start(*flags, "look")
        confined.finish(process)
        return confined.service.results[0]

    flags = []
    seen = look()
    assert "PATH=" in seen
    assert not any(secret in seen or secret[::-1] in seen for secret in (KEY, "hunter2"))
    flags = OFF
    assert "2retnuh" in look()
    assert "hunter2" not in confined.service.results[0]


def test_a_detached_process_does_not_outlive_its_command(confined):
    marker = f"linger-{uuid.uuid4()}"
    detach = python(
        "import contextlib, os, time\n"
        "if not os.fork():\n"
        "    with contextlib.suppress(OSError): os.setsid()\n"
        "    os.closerange(0, 3)\n"
        f"    os.execv('/bin/bash', ['bash', '-c', 'sleep 20; :', '{marker}'])\n"
        "time.sleep(0.3)"
    )

    confined.results(detach)
    wait_until(lambda: not processes_with(marker), 5)

    confined.results(detach, flags=OFF)
    survivors = processes_with(marker)
    assert survivors
    os.killpg(int(survivors[0]), 9)


def test_a_command_dies_with_a_killed_corral(confined):
    marker = f"linger-{uuid.uuid4()}"
    confined.service.play(shell(f"bash -c 'touch started; sleep 60; :' {marker} & wait"))
    process = confined.start("wait")
    wait_until((confined.workspace / "started").exists)
    process.kill()
    confined.finish(process)

    wait_until(lambda: not processes_with(marker), 5)


def test_a_process_outside_cannot_be_signalled(confined):
    from corral.sandbox import basic as landlock

    if confined.level == "basic" and landlock.abi() < landlock.SCOPES_SINCE:
        pytest.skip("this kernel cannot guard signals")
    with subprocess.Popen(["sleep", "60"], user=65534 if "user" in confined.traits else None) as bystander:
        try:
            confined.results(shell(f"kill {bystander.pid}"))
            assert bystander.poll() is None
            confined.results(shell(f"kill {bystander.pid}"), flags=OFF)
            assert bystander.wait(5) == -15
        finally:
            bystander.kill()


def test_a_file_cannot_grow_without_end(confined):
    grow = shell("truncate -s 2G $TMPDIR/big")

    assert "1 GiB" in confined.results(grow)[0]
    assert confined.results(grow, flags=OFF)[0].startswith("Exit code 0")


def test_processes_cannot_multiply_without_end(confined):
    swarm = python(
        "import os, time\n"
        "for _ in range(2000): os.posix_spawn('/bin/sleep', ['sleep', '20'], {})\n"
        "time.sleep(1); print('all', 'started')"
    )

    assert "all started" not in confined.results(swarm)[0]
    assert "all started" in confined.results(swarm, flags=OFF)[0]


def test_read_only_changes_nothing_through_commands_either(confined):
    confined.files({"a.txt": "a", "pkg/b.txt": "b"})
    attempts = together(
        shell("echo x > a.txt; touch new; rm -r pkg; chmod 600 a.txt; touch -d 2001-01-01 a.txt"),
        call("write_file", file_path="new.txt", content="x"),
        shell("cat a.txt > $TMPDIR/copy && cat $TMPDIR/copy"),
    )
    before, modified = picture(confined.workspace), (confined.workspace / "a.txt").stat().st_mtime

    changing, writing, reading = confined.results(attempts, flags=["--read-only"])

    assert picture(confined.workspace) == before
    assert (confined.workspace / "a.txt").stat().st_mtime == modified
    assert "[sandbox]" in changing
    assert "read-only" in writing
    assert reading == "Exit code 0\na"


def test_with_no_sandbox_available_commands_are_refused_and_files_work(corral):
    corral.traits = ["bare"]
    refused, written = corral.results(together(shell("touch ran"), call("write_file", file_path="a", content="")))

    assert refused.startswith("error: Commands cannot run")
    assert "--no-sandbox" in refused
    assert written.startswith("Created")
    assert not (corral.workspace / "ran").exists()
    assert corral.play(flags=["--check", "true"]).code == 2
    assert corral.results(shell("echo ran"), flags=OFF) == ["Exit code 0\nran"]


@pytest.mark.parametrize("abi", [1, 2, 5, 8])
def test_an_older_kernel_is_guarded_by_seccomp_where_landlock_falls_short(tools, base, monkeypatch, abi):
    from corral.sandbox import basic as landlock
    from corral.sandbox import sandbox

    if landlock.abi() < abi:
        pytest.skip("this kernel is older still")
    monkeypatch.setattr("landlockpy._syscall.abi_version", lambda: abi)
    monkeypatch.setattr(landlock, "abi", lambda: abi)
    monkeypatch.setitem(sandbox.CANDIDATES, "linux", [(sandbox.Level.BASIC, True)])
    outside = make_files(base / "outside", {"a": PRIVATE})
    tools.files({".git/HEAD": ""})
    tools.new_run(readable=[str(outside)])
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener,
        socket.socket(socket.AF_UNIX) as server,
        socket.socket(socket.AF_UNIX) as monitor,
    ):
        monitor.bind(str(tools.root / ".git/monitor"))
        monitor.listen()
        server.bind(str(outside / "server"))
        server.listen()
        listener.bind(str(outside / "socket"))
        for attempt in (
            "socket.socket(socket.AF_UNIX).connect('../outside/server')",
            "socket.socket(socket.AF_UNIX).connect('.git/monitor')",
            "os.truncate('../outside/a', 0)",
            "os.open('../outside/a', os.O_RDONLY | os.O_TRUNC)",
            "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', '../outside/socket')",
            "socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b'x', '../outside/socket')",
        ):
            assert re.search("PermissionError|Read-only", tools(python(f"import os, socket; {attempt}")))

    pool = "with m.get_context('forkserver').Pool(2) as pool: print(pool.map(abs, [-1]))"
    tools.files({"pool.py": f"import multiprocessing as m\nif __name__ == '__main__':\n {pool}"})
    assert tools(shell("python pool.py")) == "Exit code 0\n[1]"

    assert tools(shell("cat ../outside/a")) == f"Exit code 0\n{PRIVATE}"


def errors_of(confined, calls, flags=()):
    """Make each raw system call, and return the name of its error. The arguments are such that none can do anything."""
    import pyseccomp

    numbered = {name: (pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name), *args) for name, args in calls.items()}
    (result,) = confined.results(
        python(
            "import ctypes, errno\nlibc = ctypes.CDLL(None, use_errno=True)\n"
            f"for name, args in {numbered}.items():\n"
            "    failed = libc.syscall(*map(ctypes.c_long, args)) < 0\n"
            "    print(name, errno.errorcode[ctypes.get_errno()] if failed else 'allowed')"
        ),
        flags=flags,
    )
    return dict(line.split() for line in result.splitlines()[1:] if not line.startswith("["))


def test_calls_that_get_round_the_other_guards_are_denied(confined):
    names = ["add_key", "keyctl", "request_key", "bpf", "io_uring_setup", "open_by_handle_at", "perf_event_open"]
    calls = dict.fromkeys(names, (-1, 0, 0, 0, 0)) | {"ioctl": (1, termios.TIOCSTI, 0)}

    assert errors_of(confined, calls) == dict.fromkeys(calls, "EPERM")
    assert errors_of(confined, calls, OFF)["ioctl"] == "ENOTTY"


def test_a_command_cannot_become_its_own_supervisor(corral):
    corral.traits = ["basic"]
    with_a_listener = {"seccomp": (1, 8, 0)}

    assert errors_of(corral, with_a_listener) == {"seccomp": "EBUSY"}
    assert errors_of(corral, with_a_listener, OFF) == {"seccomp": "EFAULT"}


def test_a_folder_that_has_become_a_link_to_git_is_looked_at_again(sandboxed):
    sandboxed.files({".git/HEAD": ""})

    sandboxed.results(shell("mkdir a; : > a/first; rm -r a; ln -s .git a; : > a/second"))

    assert os.listdir(sandboxed.workspace / ".git") == ["HEAD"]


def test_the_limits_of_a_process_outside_cannot_be_changed(confined):
    user = {"user": 65534, "group": 65534} if "user" in confined.traits else {}
    with subprocess.Popen(["sleep", "60"], **user) as bystander:
        try:
            attempt = python(f"import resource; resource.prlimit({bystander.pid}, resource.RLIMIT_NOFILE, (77, 77))")
            limits = Path(f"/proc/{bystander.pid}/limits")
            confined.results(attempt)
            assert " 77 " not in limits.read_text()
            confined.results(attempt, flags=OFF)
            assert " 77 " in limits.read_text()
        finally:
            bystander.kill()


def test_a_proxy_is_passed_on_unless_it_carries_a_password(corral):
    address = corral.service.url.removeprefix("http://")
    corral.env |= {"HTTPS_PROXY": f"http://me:hunter2@{address}", "https_proxy": f"http://{address}"}

    (seen,) = corral.results(shell("env | rev"), flags=["--allow-network"])

    assert f"https_proxy=http://{address}" in seen[::-1]
    assert "hunter2" not in seen[::-1]


def test_a_dot_git_file_opens_only_a_folder_that_points_back(sandboxed):
    folder = make_files(sandboxed.base / "other/.git/worktrees/one", {"diary": PRIVATE, "gitdir": "/elsewhere/.git"})
    sandboxed.files({".git": f"gitdir: {folder}"})
    assert PRIVATE not in sandboxed.results(shell(f"cat {folder}/diary"))[0]

    (folder / "gitdir").write_text(f"{sandboxed.workspace}/.git")
    assert PRIVATE in sandboxed.results(shell(f"cat {folder}/diary"))[0]


@pytest.mark.parametrize(
    ("limit", "value", "command", "told"),
    [
        ("most_memory", 100_000_000, "python -c 'import time; a = b\"x\" * 10**9; time.sleep(20)'", "of memory"),
        (
            "MOST_DISK",
            50_000_000,
            "for i in $(seq 500); do head -c 2M /dev/zero > $TMPDIR/$i; sleep 0.01; done",
            "disk",
        ),
    ],
)
def test_a_runaway_command_is_stopped(tools, monkeypatch, limit, value, command, told):
    monkeypatch.setattr(f"corral.sandbox.limits.{limit}", value if limit.isupper() else lambda: value)
    result = tools(shell(command))

    assert result.startswith("Exit code 137")
    assert "[sandbox] Stopped" in result
    assert told in result


def test_without_the_supervisor_what_is_linked_is_read_only(tools, base, monkeypatch):
    from corral.sandbox import sandbox

    if not can_unshare("-Urnmpf", "--mount-proc"):
        pytest.skip("namespaces do not work here")
    monkeypatch.setitem(sandbox.CANDIDATES, "linux", [(sandbox.Level.FULL, False)])
    tools.files({"node_modules/a": "kept"})
    os.link(make_files(base / "outside", {"b": "kept"}) / "b", tools.root / "b")

    assert tools(shell("echo x > node_modules/a; echo x > b")).count("Read-only file system") == 2


def test_a_link_left_in_the_private_home_leads_no_mount_astray(confined):
    outside = make_files(confined.base / "outside", {"a": PRIVATE})
    make_files(confined.home, {".cache/pip/x": ""})
    before = picture(outside)

    confined.results(
        shell(f"mv ~/.cache ~/moved; ln -s {outside} ~/.cache"), shell("touch ~/.cache/pip/y; cat ~/.cache/a")
    )

    assert picture(outside) == before
    assert PRIVATE not in confined.service.results[1]
