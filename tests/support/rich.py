"""A session in which most things happen, made by the real loop, for the tests of what is stored."""

import json

from deeppilot import Answer, Session
from deeppilot.core.events import Rewound
from deeppilot.undo.operations import apply, plan_redo, plan_undo
from tests.support.standin import Say, call

FIRST_FILES = {"greeting.txt": b"hello\r\nworld\r\n", "notes.txt": b"keep me\n"}


async def rich_session(root, standin):
    """Returns its log's path. Its first and its last turn change files, and the changes stand."""
    for name, data in FIRST_FILES.items():
        (root / name).write_bytes(data)
    reads = [("read", {"file_path": "greeting.txt"}), ("glob", {"pattern": "*.txt"}), ("nothing", {})]
    standin.expected_breaks = None  # A compaction and a rewind start the request anew.

    def approve(approval):
        return Answer("session" if approval.intent.kind == "edit" else "once")

    async with Session(root, approve=approve) as session:
        live = session._live
        standin.script(
            Say("先看看 😀", "a\u2028b", reads),
            call("todo_write", todos=[{"content": "greet", "status": "in_progress"}]),
            call("edit", file_path="greeting.txt", old_string="hello", new_string="你好"),
            "Next I will check it:",
            "Done.",
        )
        await session.run("greet in Chinese")
        await apply(await plan_undo(live._journal, live._store))
        await apply(await plan_redo(live._journal, live._store))
        standin.script("A summary.", "To be rewound.")
        live.compact("")
        await live.idle()
        mark = live._journal.seq
        await session.run("a dead end")
        live._journal.record(Rewound(mark))
        live.configure(mode="edits", theme="light")
        standin.script(
            call("subagent", description="tidy", prompt="remove the notes"),
            call("bash", command="rm notes.txt; mkdir new; echo made > new/file"),
            "Removed.",
            "Tidied.",
        )
        assert (await session.run("tidy up")).answer == "Tidied."
    return live.path


def records(data):
    return [json.loads(line) for line in data.split(b"\n") if line]
