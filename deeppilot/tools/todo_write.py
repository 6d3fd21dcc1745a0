"""The model's own checklist."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel

from deeppilot.core.events import TodosChanged
from deeppilot.core.phrases import Phrase
from deeppilot.core.ports import Action, CallContext
from deeppilot.core.values import Intent, Observation, Todo
from deeppilot.tools.base import Arguments, TypedTool


class Item(BaseModel):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class TodoArguments(Arguments):
    todos: list[Item]


class TodoWriteTool(TypedTool[TodoArguments]):
    name = "todo_write"
    description = "Replace the to-do list that the user sees. Use it for work of several steps."
    arguments = TodoArguments

    async def plan(self, arguments: TodoArguments, context: CallContext) -> Action:
        todos = tuple(Todo(item.content, item.status) for item in arguments.todos)
        progress = Phrase("tools.todos_done", done=sum(todo.status == "completed" for todo in todos), total=len(todos))

        async def run() -> Observation:
            context.record(TodosChanged(todos))
            return Observation(f"The list is saved: {progress}.")

        listing = "\n".join(f"[{todo.status}] {todo.content}" for todo in todos)
        return Action(Intent(self.name, "internal", progress, detail=listing), run)
