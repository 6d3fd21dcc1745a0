"""What the conformance suite starts: a user who sets up its server, signs in, and has each tool called."""

import asyncio
import json
import os
import subprocess
import sys
import urllib.request

import tomlkit

from deeppilot import Session
from deeppilot.settings.places import Home, write_private
from tests.conftest import COMMAND
from tests.support.events import notices
from tests.support.standin import Say, StandIn

_MOST_SIGN_INS = 2


def set_up(url):
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    oauth = {name: context[name] for name in ("client_id", "client_secret") if name in context}
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    if "client-credentials" in scenario:
        oauth["grant"] = "client_credentials"
    if "cimd" in scenario:
        oauth["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    settings = {"mcp_servers": {"s": {"url": url, "oauth": oauth}}}
    write_private(Home.find().config / "config.toml", tomlkit.dumps(settings))


def sign_in():
    command = [COMMAND, "mcp", "login", "s", "--no-browser"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as login:
        for line in login.stdout:
            if line.startswith("http://localhost:"):
                urllib.request.urlopen(line.strip()).close()
    return login.returncode == 0


def call_every_tool(request):
    names = [tool["function"]["name"] for tool in request["tools"] if tool["function"]["name"].startswith("mcp__")]
    calls = [(name, {"a": 2, "b": 3} if "add" in name else {}) for name in names]
    return Say(calls=calls) if calls else "There are none."


def take_default(question):
    return next(label for label, meaning in question.options if meaning == "The default")


async def warnings_of_a_turn():
    model = StandIn()
    model.script(call_every_tool, "done")
    os.environ["DEEPSEEK_API_KEY"] = "sk-stand-in-0123456789"
    try:
        async with Session(base_url=model.url, approve=lambda _: True, answer=take_default) as session:
            return notices([event async for event in session.turn("go")])
    finally:
        model.close()


if __name__ == "__main__":
    set_up(sys.argv[1])
    for attempt in range(_MOST_SIGN_INS + 1):
        print(said := asyncio.run(warnings_of_a_turn()))
        if "deeppilot mcp login" not in said or attempt == _MOST_SIGN_INS or not sign_in():
            break
