"""Requests of every protocol go out through the `openai` SDK's HTTP client, as raw bytes. Only this file imports it."""

from __future__ import annotations

import os
from typing import Any

import httpx2
import openai

from deeppilot.model.chosen_server import Server
from deeppilot.model.errors import Refusal


class Transport:
    def __init__(self, server: Server, http: httpx2.AsyncClient) -> None:
        self._endpoint = server.endpoint
        self._headers = _headers(server)
        self._sdk = openai.AsyncOpenAI(
            api_key=server.key or "none",
            base_url=server.api_root,
            http_client=http,
            max_retries=0,
            timeout=http.timeout,
        )

    async def post(self, body: bytes) -> httpx2.Response | Refusal:
        """A response whose body is still to be read. httpx2.HTTPError when there is none."""
        try:
            return await self._sdk.post(
                self._endpoint, cast_to=httpx2.Response, content=body, stream=True, options={"headers": self._headers}
            )
        except openai.APIStatusError as error:
            return Refusal(error.status_code, error.body, error.response.headers)
        except openai.APIConnectionError as error:
            cause = error.__cause__
        raise cause if isinstance(cause, httpx2.HTTPError) else httpx2.TransportError(str(cause))


def _headers(server: Server) -> dict[str, Any]:
    """The SDK would add those of the user's OpenAI account from the environment, whatever the server."""
    custom = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
    ours = server.headers
    taken = {"", "authorization", *map(str.lower, ours)}
    omitted = {name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name.lower() not in taken}
    return dict.fromkeys((*omitted, "Authorization"), openai.omit) | ours
