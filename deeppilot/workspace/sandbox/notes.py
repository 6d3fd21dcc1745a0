"""What the model is told of the sandbox after a command. With no evidence that it was in the way, nothing."""

from __future__ import annotations

from deeppilot.workspace.process.job import Job
from deeppilot.workspace.sandbox import evidence
from deeppilot.workspace.sandbox.command import SandboxedCommand
from deeppilot.workspace.sandbox.layout import Layout
from deeppilot.workspace.sandbox.monitor import Monitor
from deeppilot.workspace.sandbox.network.sockets import listening_sockets

_MOST_OBSTACLES = 6
_NO_DIRECT_NETWORK = (
    "A program tried to reach the network directly, which the sandbox does not allow. Hosts can be reached only "
    "through the proxy in $HTTPS_PROXY, so use an https:// address and not ssh, or pass that proxy to the program."
)
_MAY_LEAVE = "If it has to be done, call bash again with leave_sandbox: true, which asks the user."
_MAY_NOT_LEAVE = "Nobody is there to approve leaving the sandbox, so do without, and say what you could not do."


def obstacles_in(layout: Layout, monitor: Monitor | None, command: SandboxedCommand, job: Job, text: str) -> list[str]:
    """Each way in which the sandbox stopped the command, and of which the model has not been told."""
    found = evidence.file_obstacles(layout, command, job.command, text)
    if monitor:
        monitor.settle()
        found += monitor.take_obstacles()
    if not command.read_only:
        if evidence.lacked_network(text) and (monitor is None or monitor.has_failed_to_send(command)):
            found.append(_NO_DIRECT_NETWORK)
        if monitor:
            found += _machine_ports_missed(monitor, job, text, in_attempt=layout.workspace.copy_of is not None)
    command.may_need_to_leave = bool(found)
    for obstacle in found:
        command.add_obstacle(obstacle)
    untold = [obstacle for obstacle, is_told in command.obstacles.items() if not is_told]
    command.obstacles = dict.fromkeys(command.obstacles, True)
    return untold


def notes_on(command: SandboxedCommand, obstacles: list[str], can_ask: bool) -> list[str]:
    notes, command.news = [*command.news, *obstacles[:_MOST_OBSTACLES]], []
    if len(obstacles) > _MOST_OBSTACLES:
        notes.append(f"The sandbox stopped {len(obstacles) - _MOST_OBSTACLES} more things like these.")
    if obstacles and command.may_need_to_leave:
        notes.append(_MAY_LEAVE if can_ask else _MAY_NOT_LEAVE)
    return notes


def _machine_ports_missed(monitor: Monitor, job: Job, text: str, in_attempt: bool) -> list[str]:
    tried = evidence.ports_tried(job.command, text, failed=bool(job.process.status))
    if not tried:
        return []
    only_outside = {server.port for server in listening_sockets()} - monitor.sandbox_ports()
    remedy = "localhost:{} in the setting attempt_hosts" if in_attempt else "the rule net(localhost:{})"
    return [
        f"A server listens on port {port} of the user's machine, but the sandbox has a localhost of its own. "
        f"The user can let commands reach it with {remedy.format(port)}."
        for port in sorted(tried & only_outside)
    ]
