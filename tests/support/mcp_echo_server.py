"""An MCP server that gives what the JSON in its first argument says: `instructions`, `tools` and a `result`.

With no `result`, a call is answered with the tool's name, its arguments, and how the server was started.
"""

import json
import os
import sys

given = json.loads(sys.argv[1])


def result_of(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "echo", "version": "1"},
            "instructions": given.get("instructions"),
        }
    if method == "tools/list":
        return {"tools": [{"name": "echo", "inputSchema": {"type": "object"}} | tool for tool in given["tools"]]}
    if method == "tools/call":
        facts = params | {"argv": sys.argv[2:], "cwd": os.getcwd(), "env": dict(os.environ)}
        return given.get("result", {"content": [], "structuredContent": facts})
    return None


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = result_of(request["method"], request.get("params"))
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
