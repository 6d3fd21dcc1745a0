"""Drives the full-screen app in this process, which is far quicker than a pseudo-terminal."""

import asyncio
import base64
import re
import time
from contextlib import asynccontextmanager

from textual import events

from deeppilot.frontends.tui.app import DeepPilotApp
from deeppilot.session.launch import Launch


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot
        self.codes = []
        app._driver.write = self.codes.append

    @property
    def rows(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.rows)

    @property
    def draft(self):
        return self.app.prompt.text

    @property
    def copied(self):
        return base64.b64decode(re.findall(r"\x1b]52;c;(.*?)\a", "".join(self.codes))[-1]).decode()

    async def post(self, *messages):
        """Returns once the app has handled them."""
        done = asyncio.Event()
        for message in messages:
            self.app.post_message(message)
        self.app.call_later(done.set)
        await asyncio.wait_for(done.wait(), 60)

    async def press(self, *keys):
        await self.post(*(events.Key(key, " " if key == "space" else key if len(key) == 1 else None) for key in keys))

    async def type(self, text):
        await self.press(*text)

    async def send(self, text):
        await self.press(*text, "enter")

    async def paste(self, text):
        await self.post(events.Paste(text))

    async def ask(self, text, until="done ·"):
        """Sends a message, and waits until its turn is over."""
        turn = self.app.controller.view.session.turn
        await self.send(text)
        await self.wait_for(lambda: self.app.controller.view.session.turn > turn and not self.app.controller.activity)
        await self.wait_for(until)

    async def answer(self, title, *keys):
        """Waits until a dialog with that title takes keys, and presses these."""
        await self.wait_for(lambda: (top := self.app.dialogs.top) and title in top.title and top.has_keys)
        await self.press(*keys)

    async def drag(self, start, end):
        def mouse(kind, x, y):
            return kind(None, x, y, 0, 0, 1, False, False, False, x, y)

        await self.post(mouse(events.MouseDown, *start))
        await self.pilot.pause()
        await self.post(mouse(events.MouseUp, *end))
        await self.pilot.pause()

    async def click(self, text):
        await self.wait_for(lambda: text in self.text)
        await self.pilot.pause()
        await self.pilot.click(offset=self.place_of(text))

    def place_of(self, text):
        return next((row.index(text), y) for y, row in enumerate(self.rows) if text in row)

    async def wait_for(self, wanted):
        """Until the screen holds the text, or the function is true."""
        deadline = time.monotonic() + 45
        # A long temporary path moves the place where a message wraps.
        while not (wanted() if callable(wanted) else wanted in self.text or wanted in " ".join(self.text.split())):
            assert not self.app.failure, repr(self.app.failure)
            assert time.monotonic() < deadline, f"never saw {wanted!r} on:\n{self.text}"
            await asyncio.sleep(0.01)

    async def gone(self, text):
        await self.wait_for(lambda: text not in self.text)


@asynccontextmanager
async def open_screen(root, size=(80, 24), resume=False, first=(), **settings):
    launch = Launch.at(root, {"retry_delay": 0} | settings)
    app = DeepPilotApp(launch.resuming(None) if resume else launch, first)
    async with app.run_test(size=size) as pilot:
        try:
            screen = Screen(app, pilot)
            await screen.wait_for(lambda: app.controller.view)
            yield screen
        finally:
            app._starting.cancel()
            await app.controller.close()
    assert not app.failure
