"""`--local`: runs `llama-server` on a GGUF file, fetched from Hugging Face if need be, for as long as we run."""

from __future__ import annotations

import asyncio
import os
import re
import secrets
import shutil
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx2

from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ModelError
from deeppilot.import_path import python_command
from deeppilot.settings.network import http_client
from deeppilot.workspace.process import processes

_DEFAULT_WINDOW = 16_384
_BAR_CELLS = 20
_PROGRESS = re.compile(r"progress (\d+) (\d+)")
_REPOSITORY = re.compile(r"([\w-][\w.-]*/[\w.-]+)(?::([\w.-]+))?")


class LocalServer:
    def __init__(self, model: str) -> None:
        self.model = model
        self.base_url = ""
        # Any page in a browser can reach a loopback port, so the server takes a key that only we know.
        self.key = secrets.token_hex(16)
        self._process: processes.Process | None = None
        self._output = b""

    @property
    def running(self) -> bool:
        return bool(self.base_url and self._process and self._process.status is None)

    async def start(self, window: int | None, report: Callable[[str], None]) -> None:
        if not (program := shutil.which("llama-server")):
            raise ModelError(Phrase("model.no_llama_server"))
        await self.close()
        file = await _model_file(self.model, report)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        argv = [program, "-m", str(file), "--host", "127.0.0.1", "--port", str(port), "--jinja", "-np", "1"]
        report(Phrase("model.loading", name=file.name))
        self._process = process = processes.start(
            [*argv, "-c", str(window or _DEFAULT_WINDOW)],
            env=os.environ | {"LLAMA_API_KEY": self.key},
            on_output=self._keep_tail,
        )
        address = f"http://127.0.0.1:{port}"
        try:
            if await _comes_up(process, address):
                self.base_url = f"{address}/v1"
                return
        finally:
            if not self.base_url:
                await process.end()
        said = "\n".join(self._output.decode(errors="replace").strip().splitlines()[-5:])
        raise ModelError(Phrase("model.not_loaded", file=file, status=process.status, said=said))

    async def close(self) -> None:
        self.base_url = ""
        if self._process:
            await self._process.end()

    def _keep_tail(self, data: bytes) -> None:
        self._output = (self._output + data)[-2000:]


async def _comes_up(process: processes.Process, address: str) -> bool:
    async with http_client(address, 5) as http:
        while process.status is None:
            with suppress(httpx2.HTTPError):
                if (await http.get(f"{address}/health")).is_success:
                    return True
            await asyncio.sleep(0.1)
    return False


def _progress(percent: int, size: int) -> Phrase:
    bar = ("█" * (_BAR_CELLS * percent // 100)).ljust(_BAR_CELLS, "░")
    return Phrase("model.downloading", bar=bar, percent=percent, gigabytes=size / 1e9)


async def _model_file(model: str, report: Callable[[str], None]) -> Path:
    if (path := Path(os.path.expanduser(model))).is_file():
        return path.resolve()
    named = _REPOSITORY.fullmatch(model)
    if not named or named[1].lower().endswith(".gguf"):
        raise ModelError(Phrase("model.no_model_file", model=model))
    unended, result = b"", ""

    def on_output(data: bytes) -> None:
        nonlocal unended, result
        *lines, unended = (unended + data).split(b"\n")
        for line in map(os.fsdecode, lines):
            if progress := _PROGRESS.fullmatch(line):
                report(_progress(percent=int(progress[1]), size=int(progress[2])))
            else:
                result = line

    # The library reads the proxy variables itself, but fails on socks://, which we take to mean socks5h://.
    env = {name: re.sub("^socks://", "socks5h://", value) for name, value in os.environ.items()}

    # In a process of its own, because a download in a thread could not be interrupted.
    process = processes.start(
        [*python_command("deeppilot.model.local.download"), *named.groups("")],
        env=env,
        on_output=on_output,
        on_errors=len,
    )
    try:
        status = await process.wait()
    finally:
        await process.end()
    if status != 0 or not result:
        raise ModelError(Phrase("model.not_fetched", model=model, cause=result or f"exit {status}"))
    return Path(result)
