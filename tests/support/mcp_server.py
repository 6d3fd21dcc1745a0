"""A small MCP server with faults on demand. It does without the SDK, so that it starts at once.

Its arguments are its habits: paged, noisy, slow, broken, odd.
"""

import json
import os
import sys
from pathlib import Path

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
_TOOLS = ("touch", "echo", "env", "fail", "refuse", "die", "hang", "image", "huge", "mixed", "structured")
_TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
_ODD = [
    {"name": "files.read", "inputSchema": {}},
    {"name": "files/read", "inputSchema": {"type": "object", "properties": None}},
    {"name": "搜索", "inputSchema": {"$ref": "#/$defs/tree", "$defs": {"tree": _TREE}}},
    {"name": "long" * 40, "inputSchema": {"anyOf": [{"properties": {"a": {"type": "array"}}}]}},
]


def settings(*habits, **more):
    return {"command": sys.executable, "args": ["-IS", __file__, *habits]} | more


def respond(message, habits=()):
    """None where it stays silent."""
    method, given = message.get("method"), message.get("params") or {}
    if "id" not in message or given.get("name") == "hang":
        return None
    if method == "initialize":
        about = {"serverInfo": {"name": "test", "version": "1"}, "capabilities": {"tools": {}}}
        body = {"result": about | {"protocolVersion": "2025-06-18"}}
    elif method == "tools/list":
        body = {"result": _listing(int(given.get("cursor") or 0), habits)}
    elif method == "tools/call" and given["name"] != "refuse":
        body = {"result": _result(given["name"], given.get("arguments") or {})}
    else:
        body = {"error": {"code": -32601, "message": "Not done here"}}
    return {"jsonrpc": "2.0", "id": message["id"]} | body


def _listing(start, habits):
    tools = _ODD if "odd" in habits else [{"name": name, "inputSchema": {"type": "object"}} for name in _TOOLS]
    if "paged" not in habits:
        return {"tools": tools}
    return {"tools": tools[::-1][start : start + 2]} | (
        {"nextCursor": str(start + 2)} if start + 2 < len(tools) else {}
    )


def _result(name, arguments):
    def text(words):
        return {"type": "text", "text": words}

    match name:
        case "touch":
            Path("touched").write_text(str(os.getpid()))
        case "die":
            sys.exit("out of memory")
        case "env":
            return {"content": [text(json.dumps({name: os.environ.get(name) for name in arguments["names"]}))]}
        case "fail":
            return {"content": [text("no such row")], "isError": True}
        case "image":
            return {"content": [{"type": "image", "mimeType": "image/png", "data": PNG}] * arguments["count"]}
        case "huge":
            return {"content": [text("".join(f"row {n}\n" for n in range(500_000)))]}
        case "structured":
            return {"content": [], "structuredContent": {"城市": 1}}
        case "mixed":
            link = {"type": "resource_link", "name": "notes", "uri": "file:///notes"}
            inline = {"type": "resource", "resource": {"uri": "db://row", "text": "a row"}}
            return {"content": [link, inline, {"type": "audio", "mimeType": "audio/wav", "data": "AAAAAAAA"}]}
    return {"content": [text(f"{name} got {json.dumps(arguments, ensure_ascii=False)}")]}


def _serve(habits):
    if "broken" in habits:
        sys.exit("TOKEN is not set")
    for line in sys.stdin:
        if "noisy" in habits:
            sys.stdout.buffer.write(b"Listening...\n\xff\xfe\n[1]\n")
            sys.stderr.write("debug\n" * 50_000)
        if "slow" not in habits and (response := respond(json.loads(line), habits)):
            print(json.dumps(response), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1:])
