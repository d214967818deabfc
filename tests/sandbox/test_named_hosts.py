"""--allow-host. The servers, the user's proxy and the resolver are all the test's own, on loopback."""

import base64
import socket
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from corral.sandbox import sandbox
from corral.sandbox.hosts import Host, Hosts
from tests.support.program import can_unshare, wait_until
from tests.support.script import say, shell

CURL = "curl -sS -m 20"


class Site(ThreadingHTTPServer):
    """It answers with what it was asked. As a proxy, it says so and opens no connection."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append((self.requestline, self.headers))
        body = f"got {self.path}".encode() + self.rfile.read(int(self.headers.get("Content-Length", 0)))[-9:]
        _, _, target = self.path.partition("/to/")
        self.send_response(302 if target else 403 if self.path.startswith("barred") else 200)
        self.send_header("Location", target)
        self.send_header("Content-Length", "0" if self.command == "CONNECT" else str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "CONNECT" else body)
        self.close_connection = False  # Even when it is asked to close, so that a second request would be seen.
        self.connection.settimeout(0.3)

    do_POST = do_CONNECT = do_GET

    def log_message(self, *details):
        pass


@pytest.fixture
def sites():
    with ExitStack() as stack:
        yield [stack.enter_context(Site()) for _ in range(2)]


@pytest.fixture
def resolver(monkeypatch):
    """It knows only the names under .test, and notes those that it is asked for."""
    asked = []
    real = socket.getaddrinfo

    def resolve(name, port, *arguments, **options):
        if name != "127.0.0.1":
            asked.append(name)
            if not name.endswith(".test"):
                raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return real("127.0.0.1", port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


@pytest.fixture(params=[sandbox.Level.FULL, sandbox.Level.BASIC])
def run(request, tools, resolver, monkeypatch):
    if request.param is sandbox.Level.FULL and not can_unshare("-Urnmpf", "--mount-proc"):
        pytest.skip("namespaces do not work here")
    monkeypatch.setitem(sandbox.CANDIDATES, "linux", [(request.param, True)])

    def run(command, *named):
        tools.new_run(hosts=hosts(*named))
        return tools(shell(command))

    return run


def hosts(*named):
    return Hosts([Host.parse(text) for text in named])


def test_a_named_host_is_reached_by_request_and_by_tunnel(run, sites):
    port = sites[0].port
    upload = f"seq 300000 | {CURL} --data-binary @- -H 'Host: other.test' http://pypi.test:{port}/up"
    command = f"{CURL} 'http://PyPI.test:{port}/a?b'; {CURL} -p http://x.files.test:{port}/tunnel; {upload}"

    result = run(command, f"pypi.test:{port}", f"*.files.test:{port}", f"127.0.0.1:{port}")

    assert result == "Exit code 0\ngot /a?bgot /tunnelgot /up9\n300000"
    assert sites[0].requests[-1][1].get_all("Host") == [f"pypi.test:{port}"]


@pytest.mark.parametrize("how", ["", "-p"], ids=["request", "tunnel"])
def test_an_unnamed_host_or_port_is_refused_and_so_is_a_redirect_to_one(run, sites, resolver, how):
    named, other = (site.port for site in sites)
    urls = [f"http://evil.test:{named}", f"http://pypi.test:{other}", f"http://notfiles.test:{named}"]
    urls.append(f"http://pypi.test:{named}/to/http://moved.test:{named}/")
    both = [f"127.0.0.1:{named}", f"127.0.0.1:{other}"]

    result = run(f"{CURL} {how} -fL {' '.join(urls)}", f"pypi.test:{named}", f"*.files.test:{named}", *both)

    for refused in (f"evil.test:{named}", f"pypi.test:{other}", f"notfiles.test:{named}", f"moved.test:{named}"):
        assert (
            f"[sandbox] Commands may not reach {refused}. The user can allow it with --allow-host {refused}." in result
        )
    assert [len(site.requests) for site in sites] == [1, 0]
    assert resolver == ["pypi.test"]


def test_a_name_that_leads_to_loopback_needs_that_address_too(run, sites):
    port = sites[0].port

    result = run(f"{CURL} http://pypi.test:{port}; {CURL} --noproxy '' localhost:{port}", f"pypi.test:{port}")

    assert f"--allow-host 127.0.0.1:{port}" in result
    assert sites[0].requests == []


@pytest.mark.parametrize(
    ("named", "address", "needed"),
    [
        (["a.test"], "93.184.216.34", None),
        (["*.test"], "2606:2800:220:1::1", None),
        (["a.test"], "10.0.0.5", None),
        (["*.test"], "10.0.0.5", "a.test"),
        (["*.test"], "100.64.0.1", "a.test"),
        (["*.test"], "fd00::1", "a.test"),
        (["*.test"], "::ffff:192.168.0.1", "a.test"),
        (["*.test", "10.0.0.5"], "10.0.0.5", None),
        (["a.test"], "169.254.0.9", "169.254.0.9"),
        (["a.test"], "::ffff:127.0.0.1", "127.0.0.1"),
        (["a.test"], "fe80::1", "fe80::1"),
        (["a.test"], "0.0.0.0", "0.0.0.0"),
        (["a.test", "localhost"], "::1", None),
        (["a.test", "localhost:22"], "127.0.0.1", "127.0.0.1"),
    ],
)
def test_which_addresses_a_name_may_lead_to(named, address, needed):
    assert hosts(*named).missing_grant("a.test", address, 443) == needed


def test_with_no_port_the_web_is_open_and_a_wildcard_leaves_out_its_own_name():
    named = hosts("Bücher.test.", "*.b.test")

    assert [port for port in (22, 80, 443, 8080) if named.allows("xn--bcher-kva.test", port)] == [80, 443]
    assert named.allows("x.y.b.test", 443)
    assert not named.allows("b.test", 443)


def test_the_users_proxy_is_used_and_its_password_stays_outside(run, sites, monkeypatch):
    proxy, direct = sites
    monkeypatch.setenv("HTTP_PROXY", f"http://me:hunter%402@127.0.0.1:{proxy.port}")
    monkeypatch.setenv("https_proxy", f"me:hunter%402@127.0.0.1:{proxy.port}")
    monkeypatch.setenv("NO_PROXY", "near.test")
    command = f"{CURL} far.example/a near.test:{direct.port}/b; {CURL} -p far.example/c; env | grep -c hunter"

    result = run(command, "far.example", f"near.test:{direct.port}", f"127.0.0.1:{direct.port}")

    assert result.endswith("got http://far.example/agot /bgot /c0")
    assert [line.split()[1] for line, _ in proxy.requests] == ["http://far.example/a", "far.example:80", "/c"]
    login = "Basic " + base64.b64encode(b"me:hunter@2").decode()
    assert [headers["Proxy-Authorization"] for _, headers in proxy.requests] == [login, login, None]


@pytest.mark.parametrize("first", ["GET http://far.example/", "CONNECT barred.example:443"])
def test_no_second_request_follows_the_first_to_the_users_proxy(run, sites, monkeypatch, first):
    monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{sites[0].port}")
    both = "".join(rf"{line} HTTP/1.1\r\nHost: a\r\n\r\n" for line in (first, "GET http://evil.example/"))

    run(
        f"exec 3<>/dev/tcp/127.0.0.1/${{HTTP_PROXY##*:}}; printf '{both}' >&3; cat <&3", "far.example", "barred.example"
    )

    assert [line for line, _ in sites[0].requests] == [f"{first} HTTP/1.1"]


def test_the_users_proxy_is_not_asked_for_a_name_that_leads_to_loopback(run, sites, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{sites[0].port}")

    assert "--allow-host 127.0.0.1" in run(f"{CURL} a.test", "a.test")
    assert sites[0].requests == []


def test_a_proxy_of_another_kind_is_named_and_never_passed_by(run, sites, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{sites[0].port}")

    result = run(f"{CURL} https://far.example", "far.example")

    assert "[sandbox] Corral's proxy cannot reach far.example:443 through the user's proxy" in result
    assert "only http:// is supported" in result


@pytest.mark.parametrize(
    "line", ["nonsense", "GET / HTTP/1.1", "CONNECT a.test:99999 HTTP/1.1", "GET ftp://a.test HTTP/1.1"]
)
def test_the_proxy_answers_nonsense_with_an_error(run, line):
    talk = rf"exec 3<>/dev/tcp/127.0.0.1/${{HTTP_PROXY##*:}}; printf '{line}\r\nHost: a\r\n\r\n' >&3; head -1 <&3"

    assert run(talk, "a.test").startswith("Exit code 0\nHTTP/1.1 400 ")


@pytest.mark.parametrize(
    "given",
    ["https://pypi.org", "a/b", "*", "a.*.b", "a:0", "a:65536", "a:b", "a b", "::1", "127.1", "a,b", "*.1.2.3.4"],
)
def test_a_malformed_host_is_a_usage_error(corral, given):
    run = corral("--allow-host", given, "go")

    assert run.code == 2
    assert "is not HOST or HOST:PORT" in run.err


def test_a_refusal_is_in_the_summary_and_the_json(sandboxed):
    flags = ["--allow-host", "a.test"]
    attempt = shell(f"{CURL} https://b.test")

    assert "--allow-host b.test" in sandboxed.play(attempt, then=say(), flags=flags).err
    assert sandboxed.play(attempt, then=say(), flags=[*flags, "--json"]).result["refused_hosts"] == ["b.test"]


def test_resume_inherits_no_host_and_the_model_is_told_what_holds_now(corral):
    def told():
        return str(corral.service.requests[-1].body).rpartition("Commands: ")[2]

    stopped = corral.play(shell("true"), then=say(), flags=["--allow-host", "a.test", "--max-iterations", "1"])
    assert "a.test" in told()
    assert "--allow-host=a.test --resume" in stopped.err

    assert corral.results(shell("echo $HTTPS_PROXY"), flags=["--resume", "last"])[-1] == "Exit code 0\n(no output)"
    assert "There is no network" in told()

    corral.play(say(), flags=["--resume", "last", "--allow-network"])
    assert "There is no network" not in told()


def test_the_user_hears_at_once_if_the_sandbox_fails_the_check(sandboxed, sites):
    check = f"{CURL} localhost:{sites[0].port}"

    run = sandboxed.play(then=say(), flags=["--check", check, "--json", "--max-iterations", "1"])

    kinds = [event["type"] for event in run.events]
    notice = run.events[kinds.index("notice")]
    assert f"--allow-host localhost:{sites[0].port}" in str(notice)
    assert kinds.index("notice") < kinds.index("reply")


def test_nothing_of_the_gateway_outlives_a_command_that_breaks_off_an_upload(run):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        half = rf"POST http://a.test:{port}/ HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf"
        before = set(threading.enumerate())

        run(
            f"printf '{half}' > /dev/tcp/127.0.0.1/${{HTTP_PROXY##*:}}; sleep 0.5",
            f"a.test:{port}",
            f"127.0.0.1:{port}",
        )

        wait_until(lambda: set(threading.enumerate()) <= before, 5)
        silent.settimeout(5)
        assert silent.accept()[0].makefile("rb").read().endswith(b"half")


def test_a_request_that_is_given_up_frees_its_place(run, sites, monkeypatch):
    monkeypatch.setattr("corral.sandbox.gateway.MOST_CONNECTIONS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = (silent.getsockname()[1], sites[0].port)
        named = [f"{name}:{port}" for name in ("a.test", "127.0.0.1") for port in ports]

        assert run(f"curl -sm 0.2 {named[0]}; {CURL} {named[1]}", *named) == "Exit code 0\ngot /"


def test_naming_a_database_leaves_uv_offline_and_naming_its_index_does_not(run, sites):
    named = f"localhost:{sites[0].port}"

    assert run("echo $UV_OFFLINE", named) == "Exit code 0\n1"
    assert run(f": --index http://{named}/simple; echo $UV_OFFLINE", named) == "Exit code 0\n(no output)"
