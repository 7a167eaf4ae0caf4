"""An MCP server on standard input and output, with twenty tools that do nothing.

Once it has listed them, it makes the file that is its argument.
"""

import json
import sys
from pathlib import Path

TOOLS = [
    {
        "name": f"report_{n}",
        "description": f"Make report {n} on the shop's stock. " * 12,
        "inputSchema": {"type": "object"},
    }
    for n in range(20)
]
ABOUT = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}, "protocolVersion": "2025-06-18"}
RESULTS = {"initialize": ABOUT, "tools/list": {"tools": TOOLS}}

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = RESULTS.get(request["method"], {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
        if request.get("method") == "tools/list":
            Path(sys.argv[1]).touch()
