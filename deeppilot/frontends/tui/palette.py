"""Textual's command palette, over the table of slash commands."""

from __future__ import annotations

from functools import partial

from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from deeppilot.frontends.interactive.commands import Command, available
from deeppilot.frontends.interactive.controller import Controller
from deeppilot.frontends.render.text import one_line


def palette(controller: Controller) -> CommandPalette:
    def run(command: Command) -> None:
        if command.runs_bare:
            controller.submit(f"/{command.name}")
        else:
            controller.frontend.restore_draft(f"/{command.name} ")

    commands = available(controller.view)
    labels = {f"/{one_line(command.name):<14}{one_line(command.description)}": command for command in commands}

    class Commands(Provider):
        async def discover(self) -> Hits:
            for label, command in labels.items():
                yield DiscoveryHit(Content(label), partial(run, command), label)

        async def search(self, query: str) -> Hits:
            matcher = self.matcher(query)
            for label, command in labels.items():
                if score := matcher.match(label) + 10 * matcher.match(command.name):
                    yield Hit(score, Content(label), partial(run, command), label)

    return CommandPalette([Commands])
