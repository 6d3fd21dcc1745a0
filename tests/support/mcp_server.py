"""A small MCP server with faults on demand. It does without the SDK, so that it starts at once.

Its arguments are its habits: paged, noisy, slow, broken, odd, full (all of the protocol), many (200 tools).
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
MANY = [
    f"{verb}_{noun}_{n}"
    for verb in ("create", "delete", "list", "update")
    for noun in ("issue", "pull_request")
    for n in range(25)
]
_more_tools = ["ask_client", "grow", "cwd", "summary"]


def settings(*habits, **more):
    return {"command": sys.executable, "args": ["-IS", __file__, *habits]} | more


def respond(message, habits=()):
    """None where it stays silent."""
    method, given = message.get("method"), message.get("params") or {}
    if "id" not in message or given.get("name") == "hang":
        return None
    if method == "initialize":
        about = {"serverInfo": {"name": "test", "version": "1"}, "capabilities": {"tools": {}}}
        if "full" in habits:
            able = {"tools": {"listChanged": True}, "prompts": {}, "resources": {}}
            about |= {"capabilities": able, "instructions": "Call echo before all else."}
        body = {"result": about | {"protocolVersion": "2025-06-18"}}
    elif method == "tools/list":
        body = {"result": _listing(int(given.get("cursor") or 0), habits)}
    elif "full" in habits and (result := _full(method, given)):
        body = {"result": result}
    elif method == "tools/call" and given["name"] != "refuse":
        body = {"result": _result(given["name"], given.get("arguments") or {})}
    else:
        body = {"error": {"code": -32601, "message": "Not done here"}}
    return {"jsonrpc": "2.0", "id": message["id"]} | body


def _listing(start, habits):
    tools = _ODD if "odd" in habits else [{"name": name, "inputSchema": {"type": "object"}} for name in _TOOLS]
    if "many" in habits:
        schema = {"type": "object", "properties": {"id": {"type": "integer", "description": "Which one " * 20}}}
        tools = [{"name": name, "description": f"Does {name}. " * 20, "inputSchema": schema} for name in MANY]
    if "full" in habits:
        tools = tools + [{"name": name, "inputSchema": {"type": "object"}} for name in _more_tools]
    if "paged" not in habits:
        return {"tools": tools}
    return {"tools": tools[::-1][start : start + 2]} | (
        {"nextCursor": str(start + 2)} if start + 2 < len(tools) else {}
    )


def _full(method, given):
    arguments = given.get("arguments") or {}
    match method, given.get("name"):
        case "prompts/list", _:
            wanted = [{"name": "file", "required": True}, {"name": "focus"}]
            return {"prompts": [{"name": "review", "description": "Review a file", "arguments": wanted}]}
        case "prompts/get", _:
            text = f"Review {json.dumps(arguments, sort_keys=True)} like @notes.txt"
            return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}
        case "resources/list", _:
            return {"resources": [{"uri": "db://schema", "name": "The schema"}]}
        case "resources/read", _:
            return {"contents": [{"uri": given["uri"], "text": "CREATE TABLE orders"}]}
        case "tools/call", "ask_client":
            print(json.dumps({"jsonrpc": "2.0", "id": "ours"} | arguments), flush=True)
            return {"content": [{"type": "text", "text": json.dumps(json.loads(sys.stdin.readline()).get("result"))}]}
        case "tools/call", "grow":
            _more_tools.append("grown")
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}), flush=True)
        case "tools/call", "cwd":
            return {"content": [{"type": "text", "text": os.getcwd()}]}
        case "tools/call", "summary":
            return {"content": [{"type": "text", "text": "Found 1 row."}], "structuredContent": {"rows": [{"id": 71}]}}
    return None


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
