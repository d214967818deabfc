"""A command has a localhost of its own. Every server here is one that the test made."""

import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest

from corral.sandbox import basic, sandbox
from tests.support.program import can_unshare, make_files
from tests.support.script import say, shell

PRELUDE = """
import errno, os, socket, struct, threading
from socket import *

def attempt(action, *arguments):
    try:
        action(*arguments)
        print("worked")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""
OWN_SERVERS = """
for bound, called in [("127.0.0.1",) * 2, ("0.0.0.0", "localhost"), ("::1",) * 2, ("::", "::1"), ("::", "127.0.0.1"),
                      ("0.0.0.0",) * 2, ("127.0.0.9",) * 2]:
    family = AF_INET6 if ":" in bound else AF_INET
    with create_server((bound, 0), family=family, dualstack_ipv6=bound == "::") as server:
        with create_connection((called, server.getsockname()[1]), timeout=5 if ":" in bound else None) as client:
            client.sendall(b"x")
        with server.accept()[0] as accepted:
            assert accepted.recv(9) + accepted.recv(9) == b"x"
"""
HABITS = """
with socket() as finder:  # Find a free port, and then serve on it twice.
    finder.bind(("", 0))
    address = ("127.0.0.1", finder.getsockname()[1])
client = socket()
assert client.connect_ex(address) == errno.ECONNREFUSED
create_server(address).close()
server = create_server(address)
client.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
client.bind(("127.0.0.7", 0))
client.connect(address)
assert client.getsockopt(IPPROTO_TCP, TCP_NODELAY)
assert server.accept()[1][0] == "127.0.0.7"
assert client.connect_ex(address) == errno.EISCONN
for _ in range(1500):
    socket().close()
create_connection(address)
assert (1, "lo") in if_nameindex()
assert len(getaddrinfo(None, 80, type=SOCK_STREAM, flags=AI_PASSIVE)) == 2
"""
FULL_BACKLOG = """
server = create_server(("127.0.0.1", 0), backlog=0)
first = create_connection(server.getsockname())
threading.Thread(target=create_connection, args=[server.getsockname()], daemon=True).start()
threading.Event().wait(0.1)
open("written-meanwhile", "w")
"""


def python(code):
    return shell(f"python - <<'END'\n{PRELUDE}\n{code}\nEND")


def was_reached(server):
    server.setblocking(False)
    try:
        server.recv(1) if server.type == socket.SOCK_DGRAM else server.accept()[0].close()
    except BlockingIOError:
        return False
    return True


@pytest.fixture
def users_server():
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as server:
        yield server


@pytest.fixture(params=[1, 3, 4, 6, 8, 9, 11], ids=lambda abi: f"abi{abi}")
def on_any_kernel(request, tools, monkeypatch):
    """The basic level, with only what this version of Landlock offers."""
    if basic.abi() < request.param:
        pytest.skip("this kernel is older still")
    monkeypatch.setattr("landlockpy._syscall.abi_version", lambda: request.param)
    monkeypatch.setattr(basic, "abi", lambda: request.param)
    monkeypatch.setitem(sandbox.CANDIDATES, "linux", [(sandbox.Level.BASIC, True)])
    return tools


def test_a_command_reaches_its_own_servers(confined):
    assert confined.results(python(OWN_SERVERS + HABITS + FULL_BACKLOG)) == ["Exit code 0\n(no output)"]


def test_on_any_kernel_its_own_servers_work_and_the_users_stay_closed(on_any_kernel, users_server):
    port = users_server.getsockname()[1]
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        attempts = f"""
for host in ("127.0.0.1", "0.0.0.0", "::ffff:127.0.0.1"):
    attempt(socket(AF_INET6 if ":" in host else AF_INET).connect, (host, {port}))
attempt(socket().sendto, b"x", MSG_FASTOPEN, ("127.0.0.1", {port}))
attempt(socket().sendmsg, [b"x"], [], MSG_FASTOPEN, ("127.0.0.1", {port}))
attempt(socket().setsockopt, SOL_SOCKET, SO_BINDTODEVICE, b"")
attempt(socket, AF_INET, SOCK_STREAM, 262)
attempt(socket, AF_INET, SOCK_RAW, IPPROTO_TCP)
attempt(socket, AF_NETLINK, SOCK_DGRAM, NETLINK_USERSOCK)
attempt(socket(type=SOCK_DGRAM).sendto, b"x", {udp.getsockname()})
attempt(socket(type=SOCK_DGRAM).connect, {udp.getsockname()})
"""
        result = on_any_kernel(python(OWN_SERVERS + attempts))

        assert result.startswith("Exit code 0\n" + "ECONNREFUSED\n" * 3)
        assert "worked" not in result
        assert not was_reached(udp)
    assert not was_reached(users_server)
    assert f"--allow-host localhost:{port}" in result


def test_holding_the_same_port_does_not_open_the_users_server(confined, users_server):
    port = users_server.getsockname()[1]
    attempts = f"""
beside = create_server(("::1", {port}), family=AF_INET6)
attempt(create_connection, ("127.0.0.1", {port}))
attempt(lambda: create_server(("0.0.0.0", {port}), reuse_port=True))
"""
    (result,) = confined.results(python(attempts))

    assert result.startswith("Exit code 0\nECONNREFUSED\n" + ("worked" if confined.level == "full" else "EADDRINUSE"))
    assert not was_reached(users_server)


def test_a_server_on_all_addresses_is_tied_to_the_loopback_device(on_any_kernel):
    look = "print(create_server(('0.0.0.0', 0)).getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16))"

    assert on_any_kernel(python(look)) == "Exit code 0\nb'lo\\x00'"


def test_a_named_port_opens_to_any_protocol_and_no_other_does(confined, users_server):
    port = users_server.getsockname()[1]
    with ExitStack() as stack:
        other = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", port))
        attempts = f"""
attempt(create_connection, {other.getsockname()})
attempt(socket(type=SOCK_DGRAM).sendto, b"x", ("127.0.0.1", {port}))
client = create_connection(("localhost", {port}))
print(client.recv(99))
client.sendall(b"goodbye")
client.shutdown(SHUT_WR)
print(client.recv(99))
"""
        confined.service.play(python(attempts), then=say())
        process = confined.start("--allow-host", f"localhost:{port}", "go")
        users_server.settimeout(60)
        with users_server.accept()[0] as accepted:
            accepted.sendall(b"the server speaks first")
            accepted.sendall(accepted.makefile("rb").read().upper())
        confined.finish(process)

        assert "b'the server speaks first'\nb'GOODBYE'" in confined.service.results[0]
        assert not was_reached(other)
        assert not was_reached(udp)


def test_a_refused_port_is_named_to_the_model_and_in_the_summary(sandboxed, users_server):
    port = users_server.getsockname()[1]
    run = sandboxed.play(shell(f"curl -sS http://localhost:{port}"), then=say())

    assert f"--allow-host localhost:{port}" in sandboxed.service.results[0]
    assert f"--allow-host localhost:{port}" in run.err


def test_where_the_kernel_cannot_say_who_listens_localhost_stays_closed(corral):
    corral.traits = ["basic", "no-diag"]

    (result,) = corral.results(python("attempt(socket)"))

    assert result.startswith("Exit code 0\nEPERM\n[sandbox] Localhost is closed, because this kernel")


def test_a_time_in_a_complaint_is_not_taken_for_a_port(sandboxed, users_server):
    complaint = f"10:{users_server.getsockname()[1]} dial tcp 127.0.0.1:1: connection refused"

    assert sandboxed("--json", "--exec", f"echo {complaint}").result["refused_hosts"] == []


def test_many_sockets_can_be_made_before_any_connects(sandboxed):
    many = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
server = create_server(("127.0.0.1", 0))
first, *others = [socket() for _ in range(1500)]
first.connect(server.getsockname())
"""
    assert sandboxed.results(python(many)) == ["Exit code 0\n(no output)"]


TWO_MACHINES = """
hostname machine.test; echo "10.9.9.1 machine.test" > hosts; mount --bind hosts /etc/hosts
unshare -n sleep 60 & other=$!
trap 'kill $other' EXIT
until [ "$(readlink /proc/$other/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.01; done
there() { nsenter -n -t $other "$@"; }
ip link set lo up; ip link add here type veth peer name there netns $other
ip address add 10.9.9.1/24 dev here; ip link set here up
there ip address add 10.9.9.2/24 dev there; there ip link set there up
there python other_machine.py & "$@"; wait $!
"""
OTHER_MACHINE = """
server = create_server(("", 8002))
open("calculator/other-is-up", "w")
while not os.path.exists("calculator/command-is-up"): threading.Event().wait(0.01)
attempt(create_connection, ("10.9.9.1", 8001), 5)
os.remove("calculator/command-is-up")
"""
THIS_MACHINE = """
while not os.path.exists("other-is-up"): threading.Event().wait(0.01)
attempt(create_connection, ("10.9.9.2", 8002), 5)
server = create_server(("", 8001))
create_connection((gethostname(), 8001))
create_connection((gethostname(), (named := create_server((gethostname(), 0))).getsockname()[1]))
open("command-is-up", "w")
while os.path.exists("command-is-up"): threading.Event().wait(0.01)
os.remove("other-is-up")
"""


@pytest.mark.skipif(not (shutil.which("ip") and can_unshare("-nmu")), reason="needs root and iproute2")
@pytest.mark.parametrize(
    ("flags", "expected"), [([], ["ECONNREFUSED", "ENETUNREACH"]), (["--allow-network"], ["worked", "worked"])]
)
def test_no_connection_crosses_to_or_from_another_machine(sandboxed, flags, expected):
    """Both machines are network namespaces that the test makes. As in Docker, this one's name leads to its address."""
    make_files(sandboxed.base, {"other_machine.py": PRELUDE + OTHER_MACHINE, "calculator/a.py": PRELUDE + THIS_MACHINE})
    corral = sandboxed.command(*flags, "--exec", "python a.py")
    env = sandboxed.env | {"PATH": f"{sandboxed.env['PATH']}:/usr/sbin:/sbin"}

    done = subprocess.run(
        ["unshare", "-nmu", "bash", "-ec", TWO_MACHINES, "-", *corral], env=env, capture_output=True, timeout=60
    )

    assert sorted(done.stdout.decode().split()) == expected, done.stderr
