"""Proxies and certificates, for each kind of connection that Corral makes itself."""

import json
import shutil
import socket
import ssl
import subprocess
import sys

import httpx2
import pytest

from corral.providers.connection import client_settings
from tests.support import wire
from tests.support.marks import on_chat
from tests.support.network import Https, Socks, make_certificates
from tests.support.program import ROOT, make_files, wait_until
from tests.support.script import say

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
on_each_connection = pytest.mark.parametrize(
    ("service", "site"), [(wire.Gemini, "gemini"), (wire.Chat, "base-url"), (wire.Chat, "mcp")], indirect=True
)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def mcp_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [sys.executable, ROOT / "tests/support/mcp_server.py", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(is_up)
            yield port
        finally:
            server.kill()


@pytest.fixture
def site(request, corral, certificates):
    """One of Corral's connections goes here, over HTTPS, and SSL_CERT_FILE names the authority."""
    target = request.getfixturevalue("mcp_port") if request.param == "mcp" else corral.service.server_port
    with Https(target, certificates) as https:
        corral.env["SSL_CERT_FILE"] = str(certificates / "authority.pem")
        if request.param == "gemini":
            corral.env["GOOGLE_GEMINI_BASE_URL"] = https.url
        elif request.param == "base-url":
            corral.flags = ["--base-url", f"{https.url}/v1", "-m", "local"]
        else:
            make_files(corral.base, {"mcp.json": json.dumps({"mcpServers": {"desk": {"url": f"{https.url}/mcp"}}})})
            corral.flags += ["--mcp", "mcp.json"]
        yield https


@on_each_connection
@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy_is_used(corral, site, scheme):
    with Socks(site.port) as proxy:
        corral.env["ALL_PROXY"] = f"{scheme}://me:p%40ss@127.0.0.1:{proxy.port}/"
        run = corral.play(say())

    assert run.code == 0, run.err
    assert proxy.login == (b"me", b"p@ss")
    assert proxy.connections == site.connections


@on_each_connection
def test_a_host_in_no_proxy_is_reached_directly(corral, site):
    with Socks(site.port) as proxy:
        corral.env |= {"all_proxy": f"socks://127.0.0.1:{proxy.port}", "NO_PROXY": "example.test, 127.0.0.1"}
        run = corral.play(say())

    assert run.code == 0, run.err
    assert proxy.connections == 0


@on_each_connection
@pytest.mark.parametrize(
    "address",
    [
        "socks4://me:hunter2@127.0.0.1:1",
        "http://me:hunter2",
        "http://",
        "http://127.0.0.1:99999",
        "http://[:::]",
        "http://999.0.0.1:1",
    ],
)
def test_a_proxy_that_cannot_be_used_is_named_and_never_bypassed(corral, site, address):
    corral.env["HTTPS_PROXY"] = address

    run = corral.play(say())

    assert run.code == 2
    assert "HTTPS_PROXY must look like" in run.err
    assert "hunter2" not in run.err
    assert site.connections == 0


@on_each_connection
def test_an_unknown_authority_names_the_cure_at_once(corral, site):
    authority = corral.env.pop("SSL_CERT_FILE")

    run = corral.play(say())

    assert run.code == 2
    assert "set SSL_CERT_FILE" in run.err
    assert site.connections == 1

    corral.env["SSL_CERT_FILE"] = authority
    assert corral.play(say()).code == 0


@on_each_connection
@pytest.mark.parametrize("name", ["missing.pem", "text.pem", "home"])
def test_a_certificate_file_that_cannot_be_read_is_named(corral, site, name):
    corral.env["SSL_CERT_FILE"] = str(make_files(corral.base, {"text.pem": "no certificate"}) / name)

    run = corral.play(say())

    assert run.code == 2
    assert "SSL_CERT_FILE" in run.err
    assert site.connections == 0


def test_the_named_authority_holds_under_the_strict_default_of_later_pythons(service, certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "authority.pem"))
    tls = httpx2.create_ssl_context()
    tls.verify_flags |= ssl.VERIFY_X509_STRICT

    with Https(service.server_port, certificates) as https:
        assert httpx2.Client(**client_settings(tls=tls)).get(https.url).status_code == 404


@on_chat
def test_a_local_server_needs_neither_the_proxy_nor_the_certificates(corral):
    corral.env |= {"ALL_PROXY": "socks4://127.0.0.1:1", "SSL_CERT_FILE": "missing.pem"}

    assert corral.play(say()).code == 0
