"""A company's network on loopback: a SOCKS5 proxy, and HTTPS under an authority of its own."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """Carries each connection on to one port of this machine."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self.target = target
        self.connections = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        self.connections += 1
        with (
            suppress(OSError),
            self.greet(request) as client,
            socket.create_connection(("127.0.0.1", self.target)) as server,
        ):
            other_end = {client: server, server: client}
            while True:
                for end in select.select(list(other_end), [], [])[0]:
                    data = end.recv(65536)
                    if not data:
                        return
                    other_end[end].sendall(data)


class Socks(Relay):
    """It notes the login, and goes to its own target whatever it is asked for."""

    login = None

    def greet(self, client):
        def take(count):
            return client.recv(count, socket.MSG_WAITALL)

        def field():
            return take(take(1)[0])

        take(1)
        method = field()[:1]
        client.sendall(b"\5" + method)
        if method == b"\2":
            take(1)
            self.login = (field(), field())
            client.sendall(b"\1\0")
        is_name = take(4)[3] == 3
        take(take(1)[0] if is_name else 4)
        take(2)
        client.sendall(b"\5\0\0\1" + bytes(6))
        return client


class Https(Relay):
    def __init__(self, target, folder):
        super().__init__(target)
        self.url = f"https://127.0.0.1:{self.port}"
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / "site.pem", folder / "site.key")

    def greet(self, client):
        return self._tls.wrap_socket(client, server_side=True)


def make_certificates(folder):
    """authority.pem and site.pem. Like many a company's, they lack extensions that a strict check asks for."""
    (folder / "site.ext").write_text("subjectAltName=IP:127.0.0.1")
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -x509 {new_key} -subj /CN=Company -keyout authority.key -out authority.pem",
        f"req {new_key} -subj /CN=site -keyout site.key -out site.csr",
        "x509 -req -in site.csr -CA authority.pem -CAkey authority.key -set_serial 1 -extfile site.ext -out site.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder
