"""Records actions and their checkpoints as the loop does, for tests of undo that need no model."""

import json
import os
import stat
import subprocess

from deeppilot.core.events import CallFinished, CallPrepared, CallStarted, Reply, TurnEnded, TurnStarted, UserMessage
from deeppilot.core.values import Call, Intent, Observation
from deeppilot.session.saved import new_journal
from deeppilot.undo.operations import apply, plan_redo, plan_undo
from deeppilot.workspace.checkpoints import Store


class Actor:
    COMMAND = Intent("bash", "command", "")

    def __init__(self, workspace, limits=None, **options):
        self.workspace, self.root = workspace, workspace.root
        self.journal = new_journal(workspace)
        self.journal.log.flush(durable=False)
        self.id = self.journal.events[0].id
        self.store = Store(workspace, self.id, limits, **options)

    def begin(self, request="do it"):
        self.journal.record(TurnStarted(self.journal.turn + 1))
        self.journal.record(UserMessage(request))
        self.store.start_turn()

    async def end(self):
        after, self.warnings = await self.store.end_turn()
        self.journal.record(TurnEnded(self.journal.turn, "completed", after=after))

    async def turn(self, command, request="do it"):
        self.begin(request)
        finished = await self.bash(command)
        await self.end()
        return finished

    async def bash(self, command, killed=False, **arguments):
        intent = Intent("bash", "command", command, command=command)
        return await self.act(intent, lambda: sh(self.root, command), killed, arguments)

    async def write(self, name, data, killed=False):
        path = self.workspace.resolve(name)

        def work():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)

        return await self.act(Intent("write", "edit", name, (str(path),)), work, killed)

    async def act(self, intent, work, killed=False, arguments=None):
        step, record = self.journal.step + 1, self.journal.record
        key = f"{step}.0"
        record(Reply(step, f"thought {step}", calls=(Call(key, intent.tool, json.dumps(arguments or {}), key),)))
        record(CallPrepared(key, intent))
        before = await self.store.take(intent)
        record(CallStarted(key, "mode yolo", before))
        work()
        if not killed:
            after = await self.store.take(intent)
            record(CallFinished(key, Observation(""), 0, after, await self.store.changes(before, after)))
        return self.journal.events[-1]

    async def plan(self):
        return await plan_undo(self.journal, self.store)

    async def undo(self, **options):
        plan = await plan_undo(self.journal, self.store, options.get("force", False))
        await apply(plan, **options)
        return plan

    async def redo(self, **options):
        await apply(await plan_redo(self.journal, self.store), **options)


def sh(folder, command):
    subprocess.run(["bash", "-ec", command], cwd=folder, check=True, capture_output=True)


def tree(folder):
    """Every name below `folder`, with its type, mode and bytes."""
    found = {}
    for above, folders, files in os.walk(folder):
        for path in (os.path.join(above, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            found[os.path.relpath(path, folder)] = (stat.filemode(mode), content)
    return found
