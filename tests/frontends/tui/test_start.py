from textual import events

from deeppilot.frontends.tui.app import DeepPilotApp
from deeppilot.session.launch import Launch
from tests.support.screen import Screen, open_screen


async def test_a_message_sent_before_the_first_frame_waits_for_the_session(root, standin):
    standin.script("Heard you.")

    class Early(DeepPilotApp):
        def _start(self):
            """The session opens only when the test says so."""

    app = Early(Launch.at(root, {}), ())
    async with app.run_test() as pilot:
        screen = Screen(app, pilot)
        await screen.post(*(events.Key(key, key if len(key) == 1 else None) for key in ("h", "i", "enter")))
        await pilot.pause()
        DeepPilotApp._start(app)
        await screen.wait_for("Heard you.")
        await app.controller.close()
    assert standin.last[-1]["content"] == "hi"


async def test_the_theme_picker_marks_the_theme_in_use(root, standin):
    async with open_screen(root) as screen:
        await screen.send("/theme light")
        await screen.wait_for("theme is now light")
        await screen.send("/theme ")
        await screen.wait_for("❯ 3. light")
