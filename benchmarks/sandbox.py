"""Time what the sandbox costs a command at each Linux level, against the same command outside."""

import argparse
import os
import socket
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from benchmarks.rig import CORRAL
from benchmarks.tables import print_table
from tests.support.program import ROOT, commit_all, make_files

MEGABYTES = 1000
MAKE_FILES = """
import os
for folder in range(200):
    os.makedirs(f"out/{folder}")
    for name in range(100):
        with open(f"out/{folder}/{name}", "w") as file:
            file.write("x" * 200)
"""
PROJECT = {
    "make_files.py": MAKE_FILES,
    "a.cpp": "#include <regex>\nint main() {}",
    "node_modules/a/index.js": "",  # With packages, the full level has its supervisor too.
    ".gitignore": "node_modules\nout\na.out\n",
}
BASIC = [sys.executable, str(ROOT / "tests/support/machine.py"), "basic", "/"]


def serve(context: ssl.SSLContext | None) -> int:
    """Start a server that answers any request with a large body. Returns its port."""
    listener = socket.create_server(("127.0.0.1", 0))
    block = os.urandom(1_000_000)

    def answer() -> None:
        while True:
            plain, _ = listener.accept()
            with context.wrap_socket(plain, server_side=True) if context else plain as client:
                client.recv(4096)
                client.sendall(f"HTTP/1.1 200 OK\r\nContent-Length: {MEGABYTES * len(block)}\r\n\r\n".encode())
                for _ in range(MEGABYTES):
                    client.sendall(block)

    threading.Thread(target=answer, daemon=True).start()
    return int(listener.getsockname()[1])


def certified(folder: Path) -> ssl.SSLContext:
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout key -out certificate"
    subprocess.run(make.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "certificate", folder / "key")
    return context


def seconds(start: list[str], command: str, project: Path) -> float:
    """As bash times it, so Corral's start and its journal are not counted."""
    subprocess.run("rm -rf out; sync", shell=True, cwd=project, check=True)
    done = subprocess.run(
        [*start, f"TIMEFORMAT=%R; time {command}"],
        cwd=project,
        check=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return next(float(line) for line in done.stdout.split() if line.replace(b".", b"").isdigit())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sandbox", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = f"{scratch}/state"
        project = make_files(Path(scratch, "project"), PROJECT)
        commit_all(project)
        subprocess.run("git rm -rq --cached node_modules", shell=True, cwd=project, check=True)
        secure = serve(certified(Path(scratch)))
        plain = serve(None)
        # A name beside the ports starts the proxy, and --noproxy '' sends even localhost through it.
        named = [f"--allow-host={host}" for host in ("a.test", f"localhost:{secure}", f"localhost:{plain}")]
        corral = [CORRAL, "-C", ".", *named, "--exec"]
        starts = [["bash", "-c"], corral, [*BASIC, *corral]]
        curl = "curl -sfk -o /dev/null --noproxy ''"
        commands = {
            "making 20,000 files": f"{sys.executable} make_files.py",
            "compiling C++": "g++ a.cpp",
            "1 GB over HTTPS through the proxy": f"{curl} https://127.0.0.1:{secure}",
            "1 GB over HTTP through the proxy": f"{curl} http://127.0.0.1:{plain}",
        }
        rows = []
        for name, command in commands.items():
            times = [[seconds(start, command, project) for start in starts] for _ in range(rounds)]
            outside, full, basic = map(statistics.median, zip(*times, strict=True))
            rows.append([name, f"{outside:.2f} s", f"{full / outside:.2f}", f"{basic / outside:.2f}"])
    print_table("Time in the sandbox against the time outside", ["", "outside", "full", "basic"], rows)


if __name__ == "__main__":
    main()
