"""Calls a tool as the loop would, for tests that need no model."""

import subprocess

from deeppilot.core.ports import CallContext


class Caller:
    """Remembers what was seen from one call to the next, as a conversation does."""

    def __init__(self, permit=False):
        self.seen, self.events, self.asked, self.permit = {}, [], [], permit

    def context(self, **fields):
        async def permit(intent):
            self.asked.append(intent)
            return self.permit

        async def nobody(question):
            return None

        return CallContext(f"1.{len(self.events)}", self.seen, self.events.append, permit, nobody, **fields)

    async def __call__(self, tool, **arguments):
        action = await tool.prepare(arguments, self.context())
        observation = await action.run()
        self.seen |= observation.seen
        return observation


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout
