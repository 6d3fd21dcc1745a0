"""`deeppilot doctor`: tries each part of the set-up, and says how to mend what is wrong. It opens no session."""

from __future__ import annotations

import argparse
import asyncio
import shutil
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from deeppilot.cli.doctor_model import examine_model
from deeppilot.cli.findings import Finding
from deeppilot.core.events import WORKING
from deeppilot.core.masking import masked
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import visible
from deeppilot.frontends.reports.status import inventory_lines
from deeppilot.model.connection import ModelConnection
from deeppilot.session.launch import Launch
from deeppilot.session.status import inventory_without_session
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.git.call import OLDEST_GIT_NAME, is_too_old
from deeppilot.workspace.paths import Workspace
from deeppilot.workspace.process import processes
from deeppilot.workspace.process.shell import Shell


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    """1 when something fails that DeepPilot cannot do without."""
    launch = Launch.at(Path.cwd(), args.settings, args.trust)
    if launch.configuration.blocked:
        raise SettingsError(launch.configuration.warning)
    return asyncio.run(_report(launch))


async def _report(launch: Launch) -> int:
    configuration, failed = launch.configuration, False
    connection = ModelConnection(configuration.settings, configuration.keys, _progress)
    if sys.stderr.isatty():  # The first finding waits for the model's reply.
        _progress(tr("Sending the model a test request…"))
    try:
        for findings in (examine_model(connection), _machine(launch), _users_files(launch)):
            async for finding in findings:
                print(visible(masked(finding.line(), configuration.keys.known())), flush=True)
                failed |= finding.state == "FAIL"
    finally:
        await connection.close()
    return int(failed)


def _progress(text: str) -> None:
    if text != WORKING:
        print(visible(text), file=sys.stderr, flush=True)


async def _machine(launch: Launch) -> AsyncIterator[Finding]:
    version = await _version("git")
    if is_too_old(version):
        advice = tr("{version} is too old. Install git {oldest} or later.", version=version, oldest=OLDEST_GIT_NAME)
        yield Finding("git", "FAIL", advice)
    elif version:
        yield Finding("git", "ok", version)
    else:
        yield Finding("git", "FAIL", tr("Not found, so nothing can be undone. Install git, and put it on PATH."))
    if version := await _version("rg"):
        yield Finding("rg", "ok", version)
    else:
        yield Finding("rg", "warn", tr("Not found, so searches go through git, which is slower. Install ripgrep."))
    workspace, configuration = launch.workspace, launch.configuration
    shell = Shell(workspace, workspace.outputs, (), [*map(workspace.resolve, configuration.settings.sandbox_write)])
    try:
        problem = await shell.sandbox_problem()
    finally:
        await shell.close()
    if problem:
        yield Finding("sandbox", "warn", tr("{problem} Until then, commands ask in mode auto.", problem=problem))
    else:
        yield Finding("sandbox", "ok", tr("a command ran in it"))
    if configuration.warning:
        yield Finding("settings", "warn", configuration.warning)


async def _users_files(launch: Launch) -> AsyncIterator[Finding]:
    """What a session here would load, and what it would not. No hook or MCP server is run."""
    for line in inventory_lines(inventory_without_session(launch)):
        yield Finding(line.kind, "warn" if line.warns else "ok" if line.in_use else "skip", line.text)


async def _version(program: str) -> str:
    finished = await processes.run([path, "--version"], timeout=30) if (path := shutil.which(program)) else None
    return finished.output.decode(errors="replace").partition("\n")[0] if finished and finished.status == 0 else ""
