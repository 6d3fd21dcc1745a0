"""One model at one server: what is known of it, what to ask of it, and what its refusals teach."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from deeppilot.core.conversation import estimate_tokens
from deeppilot.core.events import Prefix, Reply
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import ModelError, Request, Stream
from deeppilot.core.values import Json, Level, Usage
from deeppilot.model import efforts
from deeppilot.model.apis import protocol_named
from deeppilot.model.apis.reader import Reader
from deeppilot.model.apis.writer import Recipient, Writer
from deeppilot.model.catalog import cost_of
from deeppilot.model.chosen_server import Server, facts_about
from deeppilot.model.dialects import Lessons
from deeppilot.model.discovery import Discovery, discover
from deeppilot.model.errors import RefusalError, WindowError, explained
from deeppilot.model.exchange import Exchange
from deeppilot.model.images import Images
from deeppilot.model.presets import GENERIC
from deeppilot.model.replies import whole_reply
from deeppilot.model.text.protocol import Listener
from deeppilot.settings.schema import Settings

_ASSUMED_WINDOW = 131_072
_SMALLEST_OUTPUT = 256
_USEFUL_OUTPUT = 0.2
"""With less than this share of the window left for the reply, it is time to compact."""
_LOCAL_SILENCE = 86_400
_MOST_REMEDIES = 8
_WRITERS_KEPT = 8


@dataclass(frozen=True)
class _Asked:
    """What one request asks for."""

    fields: Json
    output_limit: int
    level: Level | None


class Client:
    def __init__(self, server: Server, settings: Settings, session_id: str = "") -> None:
        self.found = Discovery()
        self.recipient = Recipient(server, server.dialect, facts_about(server, settings), Lessons(), session_id)
        self._settings = settings
        self._writer_type, self._reader_type = protocol_named(server.api)
        self._has_learned = False
        self._stated_window: int | None = None
        self._writers: list[Writer] = []
        self._images = Images()
        self._told: set[str] = set()
        # On a CPU a long prompt takes many silent minutes, and if our own server dies the connection tells.
        self._exchange = Exchange(server, _LOCAL_SILENCE if settings.local else settings.silence_timeout)

    @property
    def server(self) -> Server:
        return self.recipient.server

    @property
    def window(self) -> int:
        return self.known_window or self.recipient.dialect.window or _ASSUMED_WINDOW

    @property
    def known_window(self) -> int | None:
        return min(filter(None, (self.recipient.facts.context_window, self._stated_window)), default=None)

    async def learn(self) -> None:
        """Asks the server about the model, until it has told all that it will."""
        if self._has_learned:
            return
        server, dialect = self.server, self.recipient.dialect
        # The server's answer travels while the SDK loads.
        found, _ = await asyncio.gather(discover(self._exchange.http, server), self._exchange.load())
        self.found = found
        if not server.model:
            if not found.models:
                raise found.failure or ModelError(Phrase("model.none_listed", address=server.base_url))
            server = replace(server, model=found.model)
        if found.dialect and dialect is GENERIC:
            dialect = found.dialect
        facts = facts_about(server, self._settings, found.facts)
        self.recipient = replace(self.recipient, server=server, dialect=dialect, facts=facts)
        self._has_learned = self._exchange.has_answered or not found.incomplete

    async def reply(self, request: Request, stream: Stream) -> Reply:
        """A refusal that shows how to do better is acted on at once."""
        lessons, remedies = self.recipient.lessons, 0
        while True:
            writer = self._writer(request.prefix)
            asked = self._asked(request, writer)
            try:
                return await self._reply(request, writer, asked, stream)
            except WindowError as error:
                self._stated_window = error.window or self._stated_window
                request = replace(request, tokens=max(request.tokens, error.size))
                # Perhaps only the reply's allowance was too large.
                has_room = self.window * _USEFUL_OUTPUT <= self._room(request) < asked.output_limit
                if not (error.counts_reply and has_room):
                    raise
            except RefusalError as error:
                remedies += 1
                if remedies <= _MOST_REMEDIES and self._learn_from(error, request, asked):
                    continue
                if error.about_content:
                    # What was changed did not help, so the words may have been misread.
                    self.recipient = replace(self.recipient, lessons=lessons)
                raise

    async def history_bytes(self, request: Request) -> bytes:
        """The conversation as it goes over the wire."""
        return await self._writer(request.prefix).body(request.messages, {"model": self.server.model})

    async def close(self) -> None:
        await self._exchange.http.aclose()

    async def _reply(self, request: Request, writer: Writer, asked: _Asked, stream: Stream) -> Reply:
        prefix, server = request.prefix, self.server
        listener = Listener(stream, prefix.tools) if prefix.protocol == "text" and prefix.tools else None
        reader = self._reader_type(listener or stream, asked.output_limit)
        body = await writer.body(request.messages, asked.fields | server.profile.extra_body)
        while self._images.problems:
            stream.notice(self._images.problems.pop(0))
        if refusal := await self._exchange.run(body, reader, listener):
            sends_images = self.recipient.facts.images and any(message.images for message in request.messages)
            raise explained(refusal, server, self.found.models, has_images=bool(sends_images))
        reply = whole_reply(reader, listener, request, server.host)
        if (shortfall := self._shortfall(request, writer, asked)) and shortfall not in self._told:
            self._told.add(shortfall)
            stream.notice(shortfall)
        return self._with_costs(replace(reply, model=server.model, seal=writer.seal(reply)), reader, request)

    def _with_costs(self, reply: Reply, reader: Reader, request: Request) -> Reply:
        usage = reader.usage
        if not usage.input:
            said = reply.thought + reply.text + "".join(call.arguments for call in reply.calls)
            usage = Usage(input=request.tokens, output=estimate_tokens(said))
        cost = cost_of(usage, self.server.prices, datetime.now(UTC), reader.cache_written)
        if reader.billed is not None:
            cost["USD"] = reader.billed
        return replace(reply, usage=usage, cost=cost, cache_written=reader.cache_written)

    def _asked(self, request: Request, writer: Writer) -> _Asked:
        lessons, limit = self.recipient.lessons, self._output_limit(request)
        levels = [level for level in writer.levels() if level not in lessons.refused_levels]
        level = efforts.nearest(request.prefix.effort, levels)
        effort_fields = writer.effort_fields(level, limit) if level else {}
        fields = {"model": self.server.model, "stream": True} | effort_fields | writer.fields(limit)
        sent = {name: value for name, value in fields.items() if name not in lessons.refused_fields}
        is_effort_sent = effort_fields and effort_fields.keys() <= sent.keys()
        return _Asked(sent, limit, level if is_effort_sent else None)

    def _output_limit(self, request: Request) -> int:
        dialect, models_limit = self.recipient.dialect, self.recipient.facts.max_output_tokens
        wanted = self._settings.max_output_tokens or (dialect.longest_output if models_limit else dialect.usual_output)
        room = max(self._room(request), _SMALLEST_OUTPUT) if self.known_window else None
        return min(filter(None, (wanted, models_limit, self.recipient.lessons.output_limit, room)))

    def _room(self, request: Request) -> int:
        """Servers count the reply's allowance against the window, and our count of the request is an estimate."""
        return self.window - int(request.tokens * 1.05) - 64

    def _shortfall(self, request: Request, writer: Writer, asked: _Asked) -> Phrase | None:
        """What to say where the effort is not the one that the user chose, unless an earlier run has said it."""
        prefix, model, effort = request.prefix, self.server.model, request.prefix.effort
        latest = next((message.reply for message in reversed(request.messages) if message.reply), None)
        if latest and latest.seq > prefix.seq:
            return None
        if self.recipient.lessons.no_thinking_with_tools and effort != "off":
            return Phrase("model.no_thinking_with_tools", model=model)
        if effort == "high" and not self._settings.effort:
            return None
        return efforts.shortfall(effort, asked.level, model, thinks=self.recipient.facts.efforts != ())

    def _learn_from(self, error: RefusalError, request: Request, asked: _Asked) -> bool:
        from deeppilot.model.remedies import learned

        has_seals = any(message.reply and (message.reply.seal or message.reply.extra) for message in request.messages)
        lessons = learned(self.recipient, error.said, asked.fields, asked.level, has_seals)
        is_new = lessons != self.recipient.lessons and error.kind != "rate_limit"
        if is_new:
            self.recipient = replace(self.recipient, lessons=lessons)
        return is_new

    def _writer(self, prefix: Prefix) -> Writer:
        # Subagents have prefixes of their own, so a few writers are kept.
        kept = (writer for writer in self._writers if writer.prefix is prefix and writer.recipient is self.recipient)
        writer = next(kept, None) or self._writer_type(prefix, self.recipient, self._images)
        self._writers = [writer, *(other for other in self._writers if other is not writer)][:_WRITERS_KEPT]
        return writer
