"""A strict model service on loopback: it plays scripted turns, and answers 400 to a history that is not valid."""

import itertools
import json
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.hosted import Hosted, event_stream
from tests.support.script import DRIP, DROP, HANG, Raw, Turn, error
from tests.support.wire import Negotiable


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    size: int
    wire: object
    arrived: float = field(default_factory=time.perf_counter)

    history = property(lambda self: self.wire.history(self.body))
    texts = property(lambda self: self.wire.texts(self.body))
    results = property(lambda self: self.wire.results(self.body))
    allows_calls = property(lambda self: self.wire.allows_calls(self.body))
    requires_a_call = property(lambda self: self.wire.requires_a_call(self.body))


class Loopback(ThreadingHTTPServer):
    def __init__(self, wire):
        super().__init__(("127.0.0.1", 0), Handler)
        self.wire = wire
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.refusals, self.pages = [], [], dict(wire.pages)
        self.closing = threading.Event()
        self.play()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def play(self, *turns, then=None):
        """A turn may be a function of the request. `then` is played for ever after the others."""
        self.requests = []
        self._script = itertools.chain(turns, itertools.repeat(then or error(400, "The script has ended.")))

    @property
    def results(self):
        """The text of each tool result in the latest request. That of a failure starts with `error: `."""
        return [r.get("output", f"error: {r.get('error')}") for r in self.requests[-1].results]

    @property
    def choice(self):
        """The arguments of AIAgent that choose this service."""
        if self.wire.name == "chat":
            return {"base_url": f"{self.url}/v1", "model": "local"}
        return {"model": self.wire.model} if isinstance(self.wire, Hosted) else {}

    def respond(self, request):
        self.requests.append(request)
        try:
            json.dumps(request.body, ensure_ascii=False).encode()
            self.wire.check(request.path, request.headers, request.body)
        except Negotiable as complaint:
            return error(400, str(complaint))
        except (LookupError, ValueError) as complaint:
            self.refusals.append(repr(complaint))
            return error(400, repr(complaint))
        turn = next(self._script)
        turn = turn(request) if callable(turn) else turn
        if isinstance(turn, Raw):
            self.wire.note(turn.body)
        return self.deliver(turn, request) if isinstance(turn, Turn) else turn

    def deliver(self, turn, request):
        answer = self.wire.answer(turn, len(self.requests))
        return event_stream(self.wire.events(answer)) if request.body.get("stream") else Raw(200, answer)

    def handle_error(self, request, client_address):
        self.refusals.append(traceback.format_exc())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionError("the client was killed")
        if self.path in self.server.pages:
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.respond(Request(self.path, headers, json.loads(data), size, self.server.wire))
        return self.send(response)

    def do_GET(self):
        self.send(self.server.pages.get(self.path, error(404)))

    def send(self, response):
        if response is DRIP:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n")
            while not self.server.closing.wait(0.1):
                self.wfile.write(b" ")
        if response is HANG:
            self.server.closing.wait(60)
        if response in (HANG, DROP, DRIP):
            self.close_connection = True
            return
        body = response.encoded()
        self.send_response_only(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
