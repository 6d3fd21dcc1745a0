"""The model's part of `deeppilot doctor`: a whole round trip, on the user's own key."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import suppress

from deeppilot.cli.findings import Finding, part_name
from deeppilot.core.events import Reply
from deeppilot.core.ports import ModelError
from deeppilot.frontends.language import tr, worded
from deeppilot.frontends.render.text import one_line
from deeppilot.model.client import Client
from deeppilot.model.connection import ModelConnection
from deeppilot.model.errors import RefusalError
from deeppilot.model.round_trip import RambleError, RoundTrip


async def examine_model(connection: ModelConnection) -> AsyncIterator[Finding]:
    """If the first request fails, the part at fault is named, and no other is vouched for."""
    try:
        client = await connection.connect()
        trip = RoundTrip(client)
        first, called = await trip.ask_for_call()
    except RambleError:
        first, called = Reply(0, text=tr("(a long reply, cut off)")), False
    except ModelError as error:
        for finding in _failure(error, connection):
            yield finding
        return
    for finding in (_key(connection), _server(client), _model(client), _call(client, first, called)):
        yield finding
    if called:
        async for finding in _way_back(client, trip, first):
            yield finding
    for notice in trip.notices:
        yield Finding("effort", "warn", worded(notice))


def _failure(error: ModelError, connection: ModelConnection) -> list[Finding]:
    at_fault = error.about if isinstance(error, RefusalError) else "server"
    if connection.server.lacks_key:
        at_fault = "key"
    return [
        Finding(part, "FAIL", worded(str(error)))
        if part == at_fault
        else Finding(part, "skip", tr("see {part}", part=part_name(at_fault)))
        for part in ("key", "server", "model", "tool calling")
    ]


def _key(connection: ModelConnection) -> Finding:
    server = connection.server
    if server.key and not connection.settings.local:
        return Finding("key", "ok", tr("accepted. {origin}", origin=worded(server.key_origin)))
    return Finding("key", "ok", tr("none is needed"))


def _server(client: Client) -> Finding:
    server, dialect = client.server, client.recipient.dialect.name
    text = tr("{address}, dialect {dialect}, over {api}", address=server.base_url, dialect=dialect, api=server.api)
    return Finding("server", "ok", text)


def _model(client: Client) -> Finding:
    facts = {"model": client.server.model, "window": client.window}
    if client.known_window:
        return Finding("model", "ok", tr("{model}, with a window of {window:,} tokens", **facts))
    text = tr(
        "{model} answers, but its window is unknown, so {window:,} tokens are assumed. Set --context-window.", **facts
    )
    return Finding("model", "warn", text)


def _call(client: Client, reply: Reply, called: bool) -> Finding:
    is_native, said = client.server.protocol == "native", one_line(reply.text or reply.thought)
    if called:
        return Finding(
            "tool calling", "ok", tr("a native call came back") if is_native else tr("a text call came back")
        )
    if is_native:
        text = tr('The model made no call. Try --protocol text. It said: "{said}"', said=said)
    else:
        text = tr('The model made no call. Try a larger model. It said: "{said}"', said=said)
    return Finding("tool calling", "FAIL", text)


async def _way_back(client: Client, trip: RoundTrip, first: Reply) -> AsyncIterator[Finding]:
    try:
        second = await trip.send_result()
    except RambleError:
        yield Finding("result", "warn", tr("It was accepted, but the model's reply was too long, and was cut off."))
        return
    except ModelError as error:
        yield Finding(
            "result", "FAIL", tr("The call's result could not be sent back. {cause}", cause=worded(str(error)))
        )
        return
    if trip.code in second.text:
        yield Finding("result", "ok", tr("the model read the call's result"))
    else:
        said = one_line(second.text or second.thought)
        yield Finding(
            "result", "warn", tr('It was accepted, but the model did not repeat it. It said: "{said}"', said=said)
        )
    yield await _reasoning(trip, first)
    yield await _cache(trip, second)


async def _reasoning(trip: RoundTrip, first: Reply) -> Finding:
    if await trip.replayed(first):
        return Finding("reasoning", "ok", tr("it was sent back with the result, and accepted"))
    if first.thought:
        return Finding("reasoning", "skip", tr("this server takes none back"))
    return Finding("reasoning", "skip", tr("the model gave none"))


async def _cache(trip: RoundTrip, reply: Reply) -> Finding:
    usage = reply.usage
    if not usage.cached:
        with suppress(ModelError, RambleError):
            usage = (await trip.send_result_again()).usage
    if usage.cached:
        return Finding("cache", "ok", tr("{cached:,} of {input:,} tokens hit", cached=usage.cached, input=usage.input))
    return Finding("cache", "warn", tr("No hit was reported, so each step may cost the whole conversation again."))
