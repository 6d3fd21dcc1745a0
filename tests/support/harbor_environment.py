"""A Harbor environment that needs no container engine: this machine, read-only, with a few folders of its own."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

_OWN = ("app", "logs", "tests", "solution", "installed-agent")


class Bubblewrapped(BaseEnvironment):
    @staticmethod
    def type():
        return "bubblewrap"

    def _validate_definition(self):
        """There is no image to build."""

    async def start(self, force_build):
        self._running = []
        for name in (*_OWN, "logs/agent", "logs/verifier", "logs/artifacts", "scratch"):
            self._outside(name).mkdir(parents=True, exist_ok=True)

    async def stop(self, delete):
        for process in self._running:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        # With no process table of its own, what one command leaves running is there for the next, as in a container.
        argv = ["bwrap", "--die-with-parent", "--dev", "/dev", "--proc", "/proc"]
        for path in Path("/").iterdir():
            if path.name not in (*_OWN, "dev", "proc", "scratch") and path.is_dir():
                argv += ["--ro-bind", path, path]
        for name in (*_OWN, "scratch"):
            argv += ["--bind", self._outside(name), f"/{name}"]
        # As in a container, no key comes in but through Harbor.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DEEP")}
        process = await asyncio.create_subprocess_exec(
            *(*argv, "--chdir", cwd or "/app", "bash", "-c", command),
            env=inherited | {"TMPDIR": "/scratch", "XDG_CACHE_HOME": "/scratch"} | (self._merge_env(env) or {}),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        self._running.append(process)
        stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(stdout=stdout.decode(), stderr=stderr.decode(), return_code=process.returncode)

    def _outside(self, path):
        return self.trial_paths.trial_dir.resolve() / "machine" / str(path).lstrip("/")
