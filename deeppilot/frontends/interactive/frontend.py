"""What the controller and the commands need of the full screen, or of plain mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

from deeppilot.frontends.interactive.dialogs.menu import Menu, MenuDialog, Picked
from deeppilot.frontends.interactive.dialogs.typing_guard import Dialogs
from deeppilot.frontends.render.transcript import Block

if TYPE_CHECKING:
    from deeppilot.frontends.review.loading import ReviewSource
    from deeppilot.frontends.review.state import Review, Verdicts

T = TypeVar("T")


class InputError(Exception):
    """What the user typed cannot be done. The message says why, and the input returns to the draft."""


class Frontend(Protocol):
    dialogs: Dialogs
    numbers_menus: bool

    def show_session(self) -> None:
        """The controller has another view."""

    def show(self, blocks: Sequence[Block]) -> None:
        """These blocks are new or changed, and the view's state may have changed too."""

    def restore_draft(self, text: str) -> None: ...

    def call_user(self, message: str) -> None: ...

    def send_codes(self, codes: str) -> None:
        """Writes control codes of our own to the terminal."""

    async def edit_text(self, text: str) -> str:
        """In the user's editor. OSError if that fails."""

    async def lend_terminal(self, program: Callable[[], T]) -> T:
        """Runs it in a thread, with the terminal to itself."""

    async def review(self, source: ReviewSource, review: Review) -> Verdicts | None:
        """Shows the changes. None where the front end can only print them."""

    def use_theme(self, theme: str) -> None: ...

    def describe_keys(self) -> list[tuple[str, str]]: ...

    def leave(self) -> None: ...


async def choose(frontend: Frontend, menu: Menu) -> Picked | None:
    return await frontend.dialogs.run(MenuDialog(menu, frontend.numbers_menus))


async def pick(frontend: Frontend, menu: Menu) -> int | None:
    picked = await choose(frontend, menu)
    return picked.indexes[0] if picked and picked.indexes else None
