"""The session's line to a model. It can be switched, and it loads the SDK only when a request is near."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from deeppilot.core.events import WORKING, Reply
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ModelError, Request, Stream
from deeppilot.model.catalog import DEFAULT_MODEL
from deeppilot.model.chosen_server import Server, choose_server, facts_about
from deeppilot.model.presets import DEEPSEEK, PRESETS
from deeppilot.settings.api_keys import Keys
from deeppilot.settings.schema import Settings

if TYPE_CHECKING:
    from deeppilot.model.client import Client
    from deeppilot.model.local.llama_server import LocalServer


class ModelConnection:
    def __init__(
        self, settings: Settings, keys: Keys, report: Callable[[str], None] = lambda _: None, session_id: str = ""
    ) -> None:
        """`report` hears of slow work, such as a download. A server may keep its cache by `session_id`."""
        self._session_id = session_id
        self._report = report
        self.keys = keys
        self._client: Client | None = None
        self._local: LocalServer | None = None
        self._retired: list[Client] = []
        self._connecting = asyncio.Lock()
        self.switch(settings)

    def switch(self, settings: Settings) -> None:
        """SettingsError, and no change, when they name no usable server."""
        self._chosen = choose_server(settings, self.keys)
        self.settings = settings
        if self._client:
            self._retired.append(self._client)
        self._client = None

    @property
    def server(self) -> Server:
        return self._client.server if self._client else self._chosen

    @property
    def window(self) -> int:
        """0 while it is unknown."""
        return self._client.window if self._client else facts_about(self.server, self.settings).context_window or 0

    async def alternatives(self, ask_server: bool) -> tuple[list[str], list[str]]:
        """The models that this server is known to have, and the profiles."""
        if ask_server and not self.settings.local:
            with suppress(ModelError):
                await self.connect()
        models = [DEFAULT_MODEL, "deepseek-v4-pro"] if self.server.dialect is DEEPSEEK else []
        listed = list(self._client.found.models) if self._client else []
        return listed or models, list(dict.fromkeys((*self.settings.profiles, *PRESETS)))

    def takes_images(self) -> bool:
        facts = self._client.recipient.facts if self._client else facts_about(self.server, self.settings)
        return bool(facts.images)

    async def learn_images(self) -> bool:
        """`takes_images`, after asking the server. One that cannot be asked fails the request soon enough."""
        with suppress(ModelError):
            await self.connect()
        return self.takes_images()

    async def load(self) -> None:
        """Imports the SDK, which takes over a second, without holding up the screen."""
        for module in ("client", "transport"):
            await asyncio.to_thread(importlib.import_module, f"deeppilot.model.{module}")

    async def connect(self) -> Client:
        async with self._connecting:
            if self._local and self._local.model != self.settings.local:
                await self._local.close()
                self._local = None
            if self.settings.local:
                await self._start_local()
            if self._client is None:
                if self._chosen.lacks_key:
                    raise ModelError(Phrase("model.no_key", advice=self._chosen.key_advice))
                module = await asyncio.to_thread(importlib.import_module, "deeppilot.model.client")
                self._client = module.Client(self._chosen, self.settings, self._session_id)
            client = self._client
            await client.learn()
            return client

    async def _start_local(self) -> None:
        from deeppilot.model.local.llama_server import LocalServer

        self._local = local = self._local or LocalServer(self.settings.local)
        if not local.running:
            try:
                await local.start(self.settings.context_window, self._report)
            finally:
                self._report(WORKING)
            self.switch(self.settings)
        self._chosen = replace(self._chosen, base_url=local.base_url, key=local.key)

    async def reply(self, request: Request, stream: Stream) -> Reply:
        # A local server that has died is started again.
        client = self._client if self._client and not self.settings.local else await self.connect()
        return await client.reply(request, stream)

    async def find_local_servers(self) -> dict[str, str]:
        """The first model of each local server that answers, by profile."""

        async def first_model(profile: str) -> str:
            connection = ModelConnection(
                replace(self.settings, profile=profile, base_url="", model="", local="", api=None), self.keys
            )
            try:
                return (await connection.connect()).server.model
            except ModelError:
                return ""
            finally:
                await connection.close()

        profiles = list(self.settings.local_servers)
        models = await asyncio.gather(*map(first_model, profiles))
        return {profile: model for profile, model in zip(profiles, models, strict=True) if model}

    async def close(self) -> None:
        for client in filter(None, (*self._retired, self._client)):
            await client.close()
        if self._local:
            await self._local.close()
