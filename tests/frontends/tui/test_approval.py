import asyncio
import threading

from textual import events

from tests.support.standin import Say, call

TOUCH = call("bash", command="touch made")


async def test_a_sentence_with_a_pause_answers_nothing(app, root, standin):
    standin.script(TOUCH, "ok")
    async with app() as screen:
        await screen.press(*"go", "enter", *"any ")
        await screen.wait_for("Allow bash")
        await asyncio.sleep(0.7)
        await screen.send("yarn or pnpm")
        await screen.wait_for("waiting · Up takes back")
        assert screen.app.controller.view.waiting == ("any yarn or pnpm",)
        assert screen.app.dialogs.top and not (root / "made").exists()


async def test_a_word_that_starts_with_an_answering_key_goes_to_the_draft(app, root, standin):
    standin.script(TOUCH)
    async with app() as screen:
        await screen.send("go")
        for word in ("also this", "yes but", "please", "even", "no"):
            await screen.answer("Allow bash", *word)
            assert screen.draft == word
            await screen.press("ctrl+u")
        assert not (root / "made").exists()


async def test_tab_leaves_a_draft_whole(app, root, standin):
    standin.script(TOUCH, call("bash", command="touch other"), "ok")
    async with app() as screen:
        await screen.press(*"go", "enter", *"my draft")
        await screen.wait_for("Tab then  y yes")
        await screen.press("tab", "y")
        await screen.wait_for("$ touch other")
        await screen.press("tab", "r", "enter", *"not that", "enter")
        await screen.wait_for("done ·")
        assert screen.draft == "my draft"
    assert (root / "made").exists() and not (root / "other").exists()
    assert "not that" in standin.observations[-1]


async def test_always_shows_its_rule_and_a_saved_one_needs_enter(app, standin):
    write = call("write", file_path="a.txt", content="a")
    standin.script(TOUCH, TOUCH, write, "ok")
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for("To always allow bash(touch")
        await screen.answer("Allow bash", "a")
        await screen.answer("Allow write", "p")
        await screen.wait_for("Enter saves edit(./a.txt) for this project")
        assert [rule.source for rule in screen.app.controller.view.session.rules()] == ["session"]
        await screen.press("enter")
        await screen.wait_for("done ·")
        await screen.send("/permissions")
        await screen.answer("Tick the rules", "space", "enter")
        await screen.wait_for("Removed the rule edit(./a.txt)")
        assert [rule.source for rule in screen.app.controller.view.session.rules()] == ["session"]


async def test_editing_a_command_and_rejecting_with_escape(app, root, standin):
    standin.script(TOUCH, call("bash", command="touch other"), "ok")
    async with app() as screen:
        await screen.send("go")
        await screen.answer("Allow bash", "e")
        await screen.wait_for("Command ❯ touch made")
        await screen.send("-by-me")
        await screen.wait_for("$ touch other")
        await screen.answer("Allow bash", "escape")
        await screen.wait_for("rejected")
    assert [path.name for path in root.iterdir()] == ["made-by-me"]


async def test_a_long_diff_scrolls_and_says_so(app, standin):
    standin.script(call("write", file_path="a.txt", content="".join(f"row {n}\n" for n in range(1, 201))))
    async with app() as screen:
        await screen.send("go")
        await screen.answer("Allow write")
        await screen.wait_for("of 200 · PgDn")
        assert "This can be undone." in screen.text and "❯ go" in screen.text
        await screen.press("pagedown")
        await screen.gone("+ row 1\n")
        await screen.press("end")
        await screen.wait_for("200 + row 200")


async def test_only_a_user_who_has_looked_away_is_called(app, standin):
    standin.script(TOUCH, call("bash", command="touch other"))
    async with app() as screen:
        await screen.send("go")
        await screen.answer("Allow bash")
        assert "\a" not in "".join(screen.codes)
        await screen.post(events.Key("y", "y"), events.AppBlur())
        await screen.wait_for("$ touch other")
        assert "\x1b]9;DeepPilot: Allow bash?\x1b\\\a" in screen.codes


async def test_questions_take_a_number_ticks_or_words(app, standin):
    options = [{"label": "SQLite"}, {"label": "Postgres", "description": "needs a server"}]
    questions = [
        {"id": "one", "question": "Which?", "options": options},
        {"id": "many", "question": "Which ones?", "options": options, "multi_select": True},
        {"id": "own", "question": "Why?"},
    ]
    standin.script(call("ask_user_question", questions=questions), "ok")
    async with app() as screen:
        await screen.send("go")
        await screen.answer("Which?", "2", "enter")
        await screen.answer("Which ones?", "space", "down", "space", "enter")
        await screen.answer("Why?", *"因为", "enter")
        await screen.wait_for("done ·")
    assert standin.observations == ["one: Postgres\nmany: SQLite; Postgres\nown: 因为"]


async def test_a_plan_is_sent_back_and_then_accepted(app, standin):
    standin.script(call("exit_plan_mode", plan="1. First idea"), call("exit_plan_mode", plan="1. Second idea"), "ok")
    async with app(mode="plan") as screen:
        await screen.send("go")
        await screen.answer("Go ahead", *"simpler", "enter")
        await screen.wait_for("\n 1. Second idea")
        await screen.answer("Go ahead", "down", "enter")
        await screen.wait_for("· edits ·")
    assert "simpler" in standin.observations[0]


async def test_an_approval_waits_beneath_the_users_own_menu(app, root, standin):
    held = Say(calls=TOUCH.calls, hold=threading.Event())
    standin.script(held, "ok")
    async with app() as screen:
        await screen.press(*"go", "enter", *"/mode", "enter")
        await screen.answer("Choose the mode")
        held.hold.set()
        await screen.wait_for("the agent is waiting for you")
        await screen.press("y", "escape")
        await screen.answer("Allow bash")
        assert not (root / "made").exists() and screen.draft == ""


async def test_a_letter_that_is_taken_back_answers_nothing(app, root, standin):
    standin.script(TOUCH)
    async with app() as screen:
        await screen.send("go")
        for key in ("backspace", "ctrl+u", "ctrl+c"):
            await screen.answer("Allow bash", "a", key)
        await screen.answer("Allow bash")
        assert not screen.app.controller.view.session.rules() and not (root / "made").exists()


async def test_the_keys_and_the_prompt_stay_in_sight_in_a_tiny_window(app, standin):
    standin.script(TOUCH)
    async with app((40, 10)) as screen:
        await screen.send("go")
        await screen.answer("Allow bash")
        await screen.wait_for(lambda: "y yes" in screen.text and screen.rows[-2].startswith(" ❯"))
        assert "$ touch made" in screen.text


async def test_a_plan_fills_the_screen_is_edited_and_is_accepted_into_auto(app, standin, monkeypatch):
    standin.script(call("exit_plan_mode", plan="\n".join(f"{n}. Step {n}" for n in range(1, 41))), "ok")
    async with app(mode="plan") as screen:

        async def edit(text):
            return text.replace("Step 2\n", "Keep the old API\n")

        monkeypatch.setattr(screen.app, "edit_text", edit)  # There is no terminal to lend here.
        await screen.send("go")
        await screen.answer("Go ahead")
        await screen.wait_for("13. Step 13")
        await screen.press("ctrl+g")
        await screen.wait_for("2. Keep the old API")
        await screen.answer("Go ahead")
        await screen.click("sandboxed commands")
        await screen.wait_for("· auto ·")
        await screen.wait_for("done ·")
    assert "accepted" in standin.observations[0] and "2. Keep the old API" in standin.observations[0]


async def test_a_click_answers_an_approval(app, root, standin):
    standin.script(TOUCH, call("bash", command="touch other"), "ok")
    async with app() as screen:
        await screen.send("go")
        await screen.answer("Allow bash")
        await screen.click("yes")
        await screen.wait_for("$ touch other")
        await screen.answer("Allow bash")
        await screen.click("n no")
        await screen.wait_for("done ·")
    assert [path.name for path in root.iterdir()] == ["made"]
