"""An MCP server to test with: over stdio, or with a port as its argument over HTTP."""

import os
import subprocess
import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("test")
READS = ToolAnnotations(read_only_hint=True)


@server.tool(annotations=READS)
def look_up(ticket: int) -> str:
    """The title of a ticket."""
    return {7: "The heron is missing"}[ticket]


@server.tool(annotations=READS)
def environment() -> str:
    return "".join(f"{name}={value[::-1]} {value}\n" for name, value in os.environ.items()) + "padding\n" * 50_000


@server.tool()
def linger(marker: str) -> str:
    return str(subprocess.Popen(["bash", "-c", "sleep 60; :", marker], stdin=subprocess.DEVNULL, stdout=sys.stderr).pid)


@server.tool()
def die() -> str:
    os._exit(1)


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
