"""`deeppilot doctor`: tries each part of the set-up, and says how to mend what is wrong. It opens no session."""

from __future__ import annotations

import argparse
import asyncio
import shutil
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from deeppilot.core.conversation import Message
from deeppilot.core.events import Prefix
from deeppilot.core.masking import masked
from deeppilot.core.ports import ModelError, Request
from deeppilot.core.values import ToolSpec
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import one_line, visible
from deeppilot.model.connection import ModelConnection
from deeppilot.model.errors import RefusalError
from deeppilot.model.server import Server
from deeppilot.session.launch import Launch
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.git.call import OLDEST_GIT_NAME, is_too_old
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process import processes
from deeppilot.workspace.process.shell import Shell

_PING = ToolSpec(
    "ping", "Send a word.", {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
)
_LONGEST_REPLY = 4000


@dataclass(frozen=True)
class Finding:
    part: str
    state: Literal["ok", "warn", "FAIL", "skip"]
    text: str


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    """1 when something fails that DeepPilot cannot do without."""
    launch = Launch.at(Path.cwd(), args.settings, args.trust)
    if launch.configuration.blocked:
        raise SettingsError(launch.configuration.warning)
    return asyncio.run(_report(launch))


async def _report(launch: Launch) -> int:
    configuration, failed = launch.configuration, False
    link = ModelConnection(configuration.settings, configuration.keys, _progress)
    try:
        for findings in (_model(link), _machine(launch)):
            async for finding in findings:
                line = f"{finding.state:<5} {finding.part:<13} {finding.text}"
                print(visible(masked(line, configuration.keys.known())), flush=True)
                failed |= finding.state == "FAIL"
    finally:
        await link.close()
    return int(failed)


def _progress(text: str) -> None:
    if text != "working":
        print(visible(text), file=sys.stderr, flush=True)


async def _model(link: ModelConnection) -> AsyncIterator[Finding]:
    """One small request proves all four parts. If it fails, the part at fault is named, and no other vouched for."""
    try:
        client = await link.connect()
        server = client.server
        reply = await client.reply(_ping(server), _Brief())
        called = any(call.name == _PING.name and call.parse_or_empty().get("word") for call in reply.calls)
        said = reply.text or reply.thought
    except _RambleError:
        called, said = False, "(a long reply, cut off)"
    except ModelError as error:
        at_fault = error.about if isinstance(error, RefusalError) else "key" if link.server.lacks_key else "server"
        for part in ("key", "server", "model", "tool calling"):
            yield Finding(part, "FAIL", str(error)) if part == at_fault else Finding(part, "skip", f"see {at_fault}")
        return
    yield Finding("key", "ok", "accepted" if server.key and not link.settings.local else "none is needed")
    yield Finding("server", "ok", f"{server.base_url}, dialect {client.recipient.dialect.name}")
    if client.known_window:
        yield Finding("model", "ok", f"{server.model}, with a window of {client.window:,} tokens")
    else:
        guess = f"{client.window:,} tokens are assumed. Set --context-window."
        yield Finding("model", "warn", f"{server.model} answers, but its window is unknown, so {guess}")
    if called:
        yield Finding("tool calling", "ok", f"a {server.protocol} call came back")
    else:
        advice = "Try --protocol text." if server.protocol == "native" else "Try a larger model."
        yield Finding("tool calling", "FAIL", f'The model made no call. {advice} It said: "{one_line(said)}"')


def _ping(server: Server) -> Request:
    prefix = Prefix(server.model, server.base_url, "off", "You use tools.", (_PING,), server.protocol)
    return Request(prefix, [Message("user", 'Call the ping tool with the word "hello".')], 200)


class _RambleError(Exception):
    pass


class _Brief:
    """A stream that cuts off a model that would talk for minutes."""

    def __init__(self) -> None:
        self._length = 0

    def text(self, text: str) -> None:
        self._length += len(text)
        if self._length > _LONGEST_REPLY:
            raise _RambleError

    thought = text

    def call(self, index: int, name: str, arguments: str) -> None:
        self.text(arguments)

    def notice(self, text: str) -> None:
        pass


async def _machine(launch: Launch) -> AsyncIterator[Finding]:
    version = await _version("git")
    if is_too_old(version):
        advice = tr("{version} is too old. Install git {oldest} or later.", version=version, oldest=OLDEST_GIT_NAME)
        yield Finding("git", "FAIL", advice)
    elif version:
        yield Finding("git", "ok", version)
    else:
        yield Finding("git", "FAIL", "Not found, so nothing can be undone. Install git, and put it on PATH.")
    if version := await _version("rg"):
        yield Finding("rg", "ok", version)
    else:
        yield Finding("rg", "warn", "Not found, so searches go through git, which is slower. Install ripgrep.")
    workspace, configuration = launch.workspace, launch.configuration
    shell = Shell(workspace, workspace.outputs, (), [*map(workspace.resolve, configuration.settings.sandbox_write)])
    try:
        problem = await shell.sandbox_problem()
    finally:
        await shell.close()
    if problem:
        yield Finding("sandbox", "warn", f"{problem} Until then, commands ask in mode auto.")
    else:
        yield Finding("sandbox", "ok", "a command ran in it")
    if configuration.warning:
        yield Finding("settings", "warn", configuration.warning)


async def _version(program: str) -> str:
    finished = await processes.run([path, "--version"], timeout=30) if (path := shutil.which(program)) else None
    return finished.output.decode(errors="replace").partition("\n")[0] if finished and finished.status == 0 else ""
