"""The protocol's methods. The SDK calls each by its name, with keywords."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast, get_args

import acp
from acp import RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from deeppilot.core.ports import ToolError
from deeppilot.core.values import Json, Mode, Reason
from deeppilot.frontends.acp.incoming import PromptPart
from deeppilot.frontends.acp.session import EditorSession
from deeppilot.session.launch import Launch
from deeppilot.session.log import SessionError
from deeppilot.session.saved import list_sessions
from deeppilot.session.wiring import open_session
from deeppilot.settings.places import Home, find_root
from deeppilot.settings.schema import SettingsError
from deeppilot.version import __version__
from deeppilot.workspace.paths import Workspace

_INVALID_PARAMETERS, _INTERNAL_ERROR = -32602, -32603
_MODES: dict[Mode, str] = {
    "strict": "Every action asks, reads too",
    "plan": "Look, and change nothing until a plan is accepted",
    "ask": "Changes ask",
    "edits": "File edits in the workspace run unasked",
    "auto": "Edits, and commands in the sandbox, run unasked",
    "yolo": "Everything but deny rules runs unasked",
}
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

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="deeppilot", title="DeepPilot", version=__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                    additional_directories=schema.SessionAdditionalDirectoriesCapabilities(),
                ),
            ),
        )

    async def new_session(self, **request: Any) -> schema.NewSessionResponse:
        with _explained():
            session = await self._open(self._launch(**request))
        return schema.NewSessionResponse(session_id=session.live.id, modes=_modes(session))

    async def load_session(self, session_id: str, **request: Any) -> schema.LoadSessionResponse:
        with _explained():
            launch = self._launch(**request)
            await self.close_session(session_id)
            session = await self._open(launch.resuming(session_id))
        session.announced.set()
        await session.flush()  # The protocol wants the whole past before the response.
        return schema.LoadSessionResponse(modes=_modes(session))

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        folder = Path(cwd or ".").resolve()
        sessions = [
            schema.SessionInfo(
                session_id=session.id,
                cwd=cwd or session.cwd,
                title=session.title,
                updated_at=datetime.fromtimestamp(session.updated, UTC).isoformat(),
            )
            for session in list_sessions(Workspace(find_root(folder), Home.find()))
        ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def close_session(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.pop(session_id, None):
            await session.close()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        if mode_id not in get_args(Mode):
            raise RequestError(_INVALID_PARAMETERS, f"There is no mode {mode_id!r}. The modes: {', '.join(_MODES)}.")
        session = self._session(session_id)
        session.live.configure(mode=mode_id)
        await session.flush()

    async def prompt(self, session_id: str, prompt: Sequence[PromptPart], **_: Any) -> schema.PromptResponse:
        with _explained():
            stop = await self._session(session_id).prompt(prompt)
        if stop.reason == "error":
            raise RequestError(_INTERNAL_ERROR, stop.detail)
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
        session = EditorSession(open_session(launch), self._editor)
        self._sessions[session.live.id] = session
        await session.live.start(warm_up=True)
        return session

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise RequestError(_INVALID_PARAMETERS, f"There is no open session {session_id!r}.")
        return self._sessions[session_id]

    def _after_message(self, event: StreamEvent) -> None:
        """An editor drops news of a session until it has the response that names it."""
        result = event.message.get("result") if event.direction is StreamDirection.OUTGOING else None
        if result and (session := self._sessions.get(result.get("sessionId"))):
            session.announced.set()


@contextmanager
def _explained() -> Iterator[None]:
    """Editors show an error's message, which the SDK would make "Internal error"."""
    try:
        yield
    except (SettingsError, SessionError, ToolError, OSError) as error:
        raise RequestError(_INVALID_PARAMETERS, str(error)) from error


def _modes(session: EditorSession) -> schema.SessionModeState:
    modes = [schema.SessionMode(id=mode, name=mode, description=text) for mode, text in _MODES.items()]
    return schema.SessionModeState(current_mode_id=session.live.settings.mode, available_modes=modes)


def _mcp_server(server: Any) -> Json:
    if isinstance(server, schema.McpServerStdio):
        return {"command": server.command, "args": server.args, "env": {each.name: each.value for each in server.env}}
    if isinstance(server, schema.HttpMcpServer):
        return {"url": server.url, "headers": {header.name: header.value for header in server.headers}}
    return {}  # A transport that we did not offer. It is reported as it fails to start, and the rest goes on.
