"""Whether a command may connect to a host, and the connection if it may."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress

from deeppilot.core.events import HostReached, Notice
from deeppilot.core.gate import Grant
from deeppilot.core.phrases import Phrase, code_of
from deeppilot.core.values import Intent, Observation
from deeppilot.settings.network import proxy_for
from deeppilot.settings.private_hosts import is_private, is_this_machine, net_rule_for, resolve
from deeppilot.workspace.sandbox.command import SandboxedCommand
from deeppilot.workspace.sandbox.network import outside
from deeppilot.workspace.sandbox.network.outside import Destination, Route
from deeppilot.workspace.sandbox.network.proxy import RefusedError, UnreachableError
from deeppilot.workspace.sandbox.network.streams import Stream
from deeppilot.workspace.sandbox.owner import SandboxOwner

SECONDS_BEFORE_PAUSE = 3.0
_MOST_HOSTS = 200


class Hosts:
    def __init__(self, owner: SandboxOwner, clocks_stopped: Callable[[], AbstractContextManager[None]]) -> None:
        self._owner, self._clocks_stopped = owner, clocks_stopped
        self._paused: dict[SandboxedCommand, set[int]] = {}

    async def connect(self, command: SandboxedCommand, destination: Destination, tunnel: bool) -> Route:
        """RefusedError or UnreachableError. The name is judged before it is looked up, which could leak it."""
        host, port = destination.host, destination.port
        grant = await self._permission(command, destination, private=is_private(host))
        try:
            is_tls = tunnel and port != 80
            if proxy := proxy_for(f"{'https' if is_tls else 'http'}://{destination}"):
                try:
                    route = await outside.connect_through(proxy, destination, tunnel)
                except (OSError, EOFError, asyncio.LimitOverrunError) as error:
                    raise OSError(f"{proxy} failed: {_cause(error)}") from None
            else:
                addresses = await _addresses(host)
                is_judged = is_private(host) or code_of(grant.by) == "approved.user"  # A yes is to this very name.
                if not is_judged and any(is_private(address, resolved=True) for address in addresses):
                    grant = await self._permission(command, destination, private=True)
                route = await outside.connect_directly(addresses, port)
        except (OSError, ValueError) as error:
            text = f"{destination} is allowed, but could not be reached from the user's machine: {_cause(error)}."
            if text not in command.news:
                command.news.append(text)
            raise UnreachableError(text) from None
        if str(destination) not in command.reached:
            command.reached.add(str(destination))
            self._owner.record(HostReached(command.key, str(destination), grant.by))
        return route

    async def connect_to_machine(self, command: SandboxedCommand, port: int) -> Stream | None:
        with suppress(RefusedError, UnreachableError):
            return (await self.connect(command, Destination("localhost", port), tunnel=True)).stream
        return None

    def withdraw_questions(self, command: SandboxedCommand) -> None:
        for (destination, _), decision in command.decisions.items():
            if decision.cancel():
                command.add_obstacle(f"The command ended while the user was being asked about {destination}.")

    async def _permission(self, command: SandboxedCommand, destination: Destination, private: bool) -> Grant:
        question = (str(destination), private)
        if question not in command.decisions:
            if len(command.decisions) >= _MOST_HOSTS:
                command.add_obstacle(f"The sandbox lets one command try at most {_MOST_HOSTS} hosts.")
                raise RefusedError("This command has tried too many hosts.")
            command.decisions[question] = asyncio.ensure_future(self._decide(command, destination, private))
        # The question stays open when one connection gives up, since the program may try again.
        decision = await asyncio.shield(command.decisions[question])
        if isinstance(decision, Observation):
            raise RefusedError(_refusal(destination, decision, private))
        return decision

    async def _decide(self, command: SandboxedCommand, destination: Destination, private: bool) -> Grant | Observation:
        intent = Intent(
            tool="net",
            kind="network",
            title=str(destination),
            hosts=(str(destination),),
            detail=command.job.command if command.job else "",
            private_address=private,
        )
        timer = asyncio.get_running_loop().call_later(SECONDS_BEFORE_PAUSE, self._pause, command)
        try:
            with self._clocks_stopped():
                decision = await self._owner.permit(command.key, intent)
        finally:
            timer.cancel()
            if sum(not task.done() for task in command.decisions.values()) <= 1:
                _signal(self._paused.pop(command, ()), signal.SIGCONT)
        if isinstance(decision, Observation):
            command.add_obstacle(_refusal(destination, decision, private))
            if _needed_approval(decision):
                rule = net_rule_for(str(destination))
                code = "sandbox.private_host_refused" if private else "sandbox.host_refused"
                self._owner.record(Notice(Phrase(code, host=str(destination), rule=rule), "warning"))
        return decision

    def _pause(self, command: SandboxedCommand) -> None:
        """Else a package manager would use up its retries while the user is away. A job may have other work."""
        job = command.job
        if job and not command.in_background and not job.keyboard and command not in self._paused:
            self._paused[command] = job.process.pausable_members()
            _signal(self._paused[command], signal.SIGSTOP)


def _signal(pids: Iterable[int], number: signal.Signals) -> None:
    """Parents stop first and go on last, so that none sees its child stopped."""
    for pid in sorted(pids, reverse=number == signal.SIGCONT):
        with suppress(OSError):
            os.kill(pid, number)


async def _addresses(host: str) -> list[str]:
    if is_this_machine(host) and host != "::1":
        return ["127.0.0.1", "::1"]
    return await resolve(host)


def _needed_approval(refusal: Observation) -> bool:
    return code_of(refusal.summary) == "permission.needs_approval"


def _refusal(destination: Destination, refusal: Observation, private: bool) -> str:
    if not _needed_approval(refusal):
        return f"The sandbox refused the connection to {destination}. {refusal.text}"
    rule = net_rule_for(str(destination))
    why = "its address is private, which no wildcard allows" if private else "no rule allows it"
    return (
        f"The sandbox refused the connection to {destination}: {why}, and nobody is there to approve it. "
        f"Trying again will not help. The user can allow it with --allow '{rule}'."
    )


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens on that port"
    return str(error).rstrip(".") or type(error).__name__
