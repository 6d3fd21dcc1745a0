"""The protocol's methods. The SDK calls each by its name, with keywords."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from deeppilot.core.journal import LogError
from deeppilot.core.phrases import code_of
from deeppilot.core.ports import ModelError, ToolError
from deeppilot.core.values import Json, Reason
from deeppilot.frontends.acp.incoming import PromptPart
from deeppilot.frontends.acp.options import describe_modes, set_option
from deeppilot.frontends.acp.session import KEY_FAULTS, EditorSession
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.language import tr, worded
from deeppilot.session.launch import Launch
from deeppilot.session.log import SessionError
from deeppilot.session.saved import list_all_sessions, list_sessions
from deeppilot.session.wiring import open_session
from deeppilot.settings.places import Home, find_root
from deeppilot.settings.schema import SettingsError
from deeppilot.version import __version__
from deeppilot.workspace.paths import Workspace

_INVALID_PARAMETERS, _INTERNAL_ERROR, _SIGN_IN_NEEDED = -32602, -32603, -32000
_STOP_REASONS: dict[Reason, schema.StopReason] = {
    "interrupted": "cancelled",
    "max_steps": "max_turn_requests",
    "max_time": "max_turn_requests",
    "max_tokens": "max_tokens",
    "max_cost": "max_tokens",
}


class Server:
    def __init__(self, options: Json, trusted: bool) -> None:
        self._options, self._trusted = options, trusted
        self._sessions: dict[str, EditorSession] = {}

    async def serve(self, *streams: Any) -> None:
        """Until the editor leaves. Without `streams`, on standard input and output."""
        try:
            await acp.run_agent(cast(acp.Agent, self), *streams, observers=[self._after_message])
        finally:
            await asyncio.gather(*(session.close() for session in self._sessions.values()))

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        has_terminal = bool(client_capabilities and client_capabilities.auth and client_capabilities.auth.terminal)
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="deeppilot", title="DeepPilot", version=__version__),
            auth_methods=[_way_to_sign_in(has_terminal)],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                    additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
                ),
            ),
        )

    async def authenticate(self, **_: Any) -> None:
        """The key never passes through the editor, so this only tells whether there is one by now."""
        with _explained():
            host = await host_without_key(Launch.at(Path.cwd(), self._options, self._trusted))
        if host:
            raise RequestError(_SIGN_IN_NEEDED, _no_key(host))

    async def new_session(self, **request: Any) -> schema.NewSessionResponse:
        with _explained():
            session = await self._open(self._launch(**request))
        return schema.NewSessionResponse(
            session_id=session.live.id, modes=describe_modes(session.live), config_options=session.options()
        )

    async def load_session(self, session_id: str, **request: Any) -> schema.LoadSessionResponse:
        with _explained():
            launch = self._launch(**request)
            await self.close_session(session_id)
            session = await self._open(launch.resuming(session_id))
        session.announced.set()
        await session.flush()  # The protocol wants the whole past before the response.
        return schema.LoadSessionResponse(modes=describe_modes(session.live), config_options=session.options())

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        """Without `cwd`, those of every workspace."""
        home = Home.find()
        saved = list_sessions(Workspace(find_root(Path(cwd).resolve()), home)) if cwd else list_all_sessions(home)
        sessions = [
            schema.SessionInfo(
                session_id=session.id,
                cwd=cwd or session.cwd,
                title=session.title,
                updated_at=datetime.fromtimestamp(session.updated, UTC).isoformat(),
            )
            for session in saved
        ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def close_session(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.pop(session_id, None):
            await session.close()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option("mode", session_id, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._session(session_id)
        with _explained():
            set_option(session.live, config_id, str(value))
        await session.flush()
        return schema.SetSessionConfigOptionResponse(config_options=session.options())

    async def prompt(self, session_id: str, prompt: Sequence[PromptPart], **_: Any) -> schema.PromptResponse:
        with _explained():
            stop = await self._session(session_id).prompt(prompt)
        if stop.reason == "error":
            raise _error(stop.detail, _INTERNAL_ERROR)
        return schema.PromptResponse(stop_reason=_STOP_REASONS.get(stop.reason, "end_turn"))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    def _launch(
        self, cwd: str, mcp_servers: Sequence[Any] = (), additional_directories: Sequence[str] | None = (), **_: Any
    ) -> Launch:
        """What the editor adds is the user's own word, like an option."""
        added = {
            "mcp_servers": {server.name: _mcp_server(server) for server in mcp_servers or ()},
            "add_dir": [*self._options.get("add_dir", ()), *(additional_directories or ())],
        }
        launch = Launch.at(Path(cwd), self._options | added, self._trusted)
        if launch.configuration.blocked:
            raise SettingsError(launch.configuration.warning)
        return launch

    async def _open(self, launch: Launch) -> EditorSession:
        live = open_session(launch)
        if live.model.lacks_key and not launch.log:  # A session's past can be read without a key.
            await live.close()
            raise RequestError(_SIGN_IN_NEEDED, _no_key(live.model.host))
        session = self._sessions[live.id] = EditorSession(live, self._editor)
        await session.start()
        return session

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise RequestError(_INVALID_PARAMETERS, tr("There is no open session {id!r}.", id=session_id))
        return self._sessions[session_id]

    def _after_message(self, event: StreamEvent) -> None:
        """An editor drops news of a session until it has the response that names it."""
        result = event.message.get("result") if event.direction is StreamDirection.OUTGOING else None
        if result and (session := self._sessions.get(result.get("sessionId"))):
            session.announced.set()


async def host_without_key(launch: Launch) -> str:
    """The server of a new session, if that is known to need a key and there is none."""
    live = open_session(launch)
    await live.close()
    return live.model.host if live.model.lacks_key else ""


@contextmanager
def _explained() -> Iterator[None]:
    """Editors show an error's message, which the SDK would make "Internal error"."""
    try:
        yield
    except (InputError, SettingsError, SessionError, ToolError, ModelError, LogError, OSError) as error:
        raise _error(str(error), _INVALID_PARAMETERS) from error


def _error(message: str, code: int) -> RequestError:
    """For a key that is missing or refused, the editor offers to sign in."""
    return RequestError(_SIGN_IN_NEEDED if code_of(message) in KEY_FAULTS else code, worded(message))


def _no_key(host: str) -> str:
    return tr("There is no API key for {host}. Run `deeppilot acp --login` in a terminal.", host=host)


def _way_to_sign_in(has_terminal: bool) -> schema.TerminalAuthMethod | schema.AuthMethodAgent:
    if has_terminal:
        meaning = tr("Choose a provider and enter its API key, or use a model on this machine.")
        return schema.TerminalAuthMethod(id="login", name=tr("Sign in"), description=meaning, args=["--login"])
    meaning = tr("Run `deeppilot acp --login` in a terminal first.")
    return schema.AuthMethodAgent(id="login", name=tr("Use the stored API key"), description=meaning)


def _mcp_server(server: Any) -> Json:
    if isinstance(server, schema.McpServerStdio):
        return {"command": server.command, "args": server.args, "env": {each.name: each.value for each in server.env}}
    if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
        headers = {header.name: header.value for header in server.headers}
        return {"url": server.url, "transport": server.type, "headers": headers}
    return {}  # A transport that we did not offer. It is reported as it fails to start, and the rest goes on.
