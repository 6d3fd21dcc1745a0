"""For tests that run real commands."""

import asyncio
import os
import re

import pytest

from deeppilot.tools.bash import BashTool
from deeppilot.tools.job_input import JobInputTool
from deeppilot.tools.job_kill import JobKillTool
from deeppilot.tools.job_output import JobOutputTool
from deeppilot.workspace.process.shell import Shell
from tests.support.tools import Caller


class Terminal(Caller):
    """A shell with its tools."""

    def __init__(self, workspace, sandboxed=False, **options):
        super().__init__()
        self.shell = Shell(workspace, workspace.outputs / "session", ["DEEPSEEK_API_KEY"], **options)
        self.sandboxed = sandboxed
        self.tool = BashTool(self.shell)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        await self.shell.close()

    def context(self, **fields):
        return super().context(sandboxed=self.sandboxed, **fields)

    async def bash(self, command, **arguments):
        return await self(self.tool, command=command, **arguments)

    async def background(self, command):
        return job_id(await self.bash(command, run_in_background=True))

    async def output(self, job_id, **arguments):
        return await self(JobOutputTool(self.shell), job_id=job_id, **arguments)

    async def type(self, job_id, text):
        return await self(JobInputTool(self.shell), job_id=job_id, text=text)

    async def kill(self, job_id):
        return await self(JobKillTool(self.shell), job_id=job_id)


def job_id(observation):
    return re.search(r"job-\w+-\w+", observation.text)[0]


class Pulse:
    """Tells whether processes live, in any namespace: they hold a named pipe open, as in `sleep 300 >pulse`."""

    def __init__(self, path):
        os.mkfifo(path)
        self._pipe = open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)  # noqa: SIM115

    def beats(self):
        while data := self._pipe.read(4096):
            pass
        return data is None

    def stopped(self):
        return not self.beats()


async def until(condition):
    for _ in range(6000):
        if condition():
            return
        await asyncio.sleep(0.01)
    pytest.fail("the condition never came true")
