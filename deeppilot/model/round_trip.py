"""The smallest conversation that proves a server: a call, its result, replayed reasoning and a cache hit."""

from __future__ import annotations

import asyncio
import os
from dataclasses import replace

from deeppilot.core.conversation import Conversation
from deeppilot.core.events import CallFinished, Prefix, Reply, UserMessage
from deeppilot.core.ports import Request
from deeppilot.core.values import Observation, ToolSpec
from deeppilot.model.apis.writer import encoded
from deeppilot.model.client import Client

_PING = ToolSpec(
    "ping", "Send a word.", {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
)
_TASK = 'Call the ping tool with the word "hello". Then tell me the code that it returns.'
_LONGEST_TEXT, _LONGEST_THOUGHT = 4000, 20_000
# Some models cache no prefix under 4,096 tokens. A line has about ten.
_FILLER_LINES = 500
_SMALLEST_FILLED_WINDOW = 32_768
_CACHE_SETTLES = 2.0


class RambleError(Exception):
    """The model would talk for minutes."""


class RoundTrip:
    """Each step raises ModelError or RambleError."""

    def __init__(self, client: Client) -> None:
        self.code = f"pong-{os.urandom(2).hex()}"
        """The call's result, which the model cannot guess."""
        self.notices: list[str] = []
        self._client = client
        self._conversation = Conversation()
        server, system = client.server, "You use tools."
        # A server on this machine caches any prefix, and may take minutes to read a long one.
        if client.recipient.dialect.hosts and client.window >= _SMALLEST_FILLED_WINDOW:
            system += "".join(f"\nFiller line {number} for the cache test." for number in range(_FILLER_LINES))
        self._prefix = Prefix(server.model, server.base_url, server.effort, system, (_PING,), server.protocol)
        self._conversation.apply(self._prefix)
        self._conversation.apply(UserMessage(_TASK))

    async def ask_for_call(self) -> tuple[Reply, bool]:
        """The reply, and whether it made the call."""
        reply = await self._ask()
        calls = tuple(replace(call, key=str(index)) for index, call in enumerate(reply.calls))
        self._conversation.apply(replace(reply, step=1, calls=calls))
        for call in calls:
            self._conversation.apply(CallFinished(call.key, Observation(f"The code is {self.code}.")))
        return reply, any(call.name == _PING.name and call.parse_or_empty().get("word") for call in calls)

    async def send_result(self) -> Reply:
        return await self._ask()

    async def send_result_again(self) -> Reply:
        """Some servers take a moment to store a prefix."""
        await asyncio.sleep(_CACHE_SETTLES)
        return await self._ask()

    async def replayed(self, first: Reply) -> bool:
        """Whether the reasoning of the first reply is among the bytes that go with the result."""
        signed = [item.get("encrypted_content") or item.get("signature") or item.get("data") for item in first.items]
        signed += [detail.get("data") or detail.get("text") for detail in first.extra.get("reasoning_details", ())]
        signed += [call.extra for call in first.calls]
        pieces = [piece for piece in signed if piece] or [first.thought]
        body = await self._client.history_bytes(self._request())
        return all(piece and encoded(piece)[1:-1] in body for piece in pieces)

    def _request(self) -> Request:
        return Request(self._prefix, self._conversation.messages, self._conversation.tokens)

    async def _ask(self) -> Reply:
        return await self._client.reply(self._request(), _Brief(self.notices))


class _Brief:
    def __init__(self, notices: list[str]) -> None:
        self._notices = notices
        self._text_length = self._thought_length = 0

    def thought(self, text: str) -> None:
        self._thought_length += len(text)
        if self._thought_length > _LONGEST_THOUGHT:
            raise RambleError

    def text(self, text: str) -> None:
        self._text_length += len(text)
        if self._text_length > _LONGEST_TEXT:
            raise RambleError

    def call(self, index: int, name: str, arguments: str) -> None:
        self.text(arguments)

    def notice(self, text: str) -> None:
        self._notices.append(text)
