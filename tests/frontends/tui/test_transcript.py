import threading

from textual.geometry import Region

from tests.support.standin import Say, call

LONG = "\n\n".join(f"Paragraph {n}." for n in range(60))


async def test_panels_open_and_close_by_key_and_by_mouse(app, root, standin):
    (root / "a.txt").write_text("first\nsecond\n")
    standin.script(call("read", "One thought.\nAnother.", file_path="a.txt"), "ok")
    async with app() as screen:
        await screen.ask("go")
        assert "✓ Read a.txt · 2 lines\n" in screen.text and "first" not in screen.text
        await screen.press("ctrl+up", "ctrl+y")
        assert screen.copied == "1\tfirst\n2\tsecond"
        await screen.press("enter")
        await screen.wait_for("│ 2    second")
        assert "Action ▾" in screen.text and "Observation ▾" in screen.text
        await screen.press("enter")
        await screen.gone("second")
        await screen.drag(*[screen.place_of("Thought")] * 2)
        await screen.wait_for("│ Another.")
        await screen.press("ctrl+o")
        await screen.wait_for("approved by mode ask")
        await screen.press("ctrl+o")
        await screen.gone("│")
        await screen.press("ctrl+down", "ctrl+y")
        assert screen.copied == "ok"


async def test_scrolling_up_holds_during_a_stream_and_through_a_resize(app, standin):
    second = Say("More.\n\n" * 40 + "The end.")
    first = Say(LONG, calls=[("glob", {"pattern": "*"})], hold=threading.Event())
    standin.script(first, second)
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for("Paragraph 59")
        await screen.press("pageup", "pageup")
        await screen.wait_for("more below")
        held = screen.rows[:18]
        first.hold.set()
        await screen.wait_for(lambda: not screen.app.controller.activity)
        await screen.gone("working")
        assert screen.rows[:18] == held
        await screen.pilot.resize_terminal(40, 24)
        assert screen.rows[:18] == held
        await screen.press("ctrl+end")
        await screen.wait_for("The end.")


async def test_escape_interrupts_and_keeps_what_has_come(app, standin):
    partial = Say("Half an ans", "A thought.", hold=threading.Event())
    standin.script(partial, "ok")
    async with app() as screen:
        await screen.send("go")
        await screen.wait_for("Half an ans")
        assert "▸ Thought" in screen.text
        await screen.press(*"not yet sent", "enter", "escape")
        await screen.wait_for("■ interrupted")
        await screen.wait_for(lambda: screen.draft == "not yet sent")
        assert "Half an ans" in screen.text
        partial.hold.set()
        await screen.ask("")


async def test_a_command_shows_its_last_lines_live(app, root, standin):
    standin.script(call("bash", command="seq 100; until [ -e stop ]; do sleep .05; done; exit 3"), "ok")
    async with app(mode="yolo") as screen:
        await screen.send("go")
        await screen.wait_for("│ 100")
        assert "│ 96" in screen.text and "│ 95" not in screen.text
        (root / "stop").touch()
        await screen.wait_for("… 90 earlier lines")
        assert "· exit 3" in screen.text and "│ 91\n" in screen.text and "exit status" not in screen.text
        await screen.press("ctrl+t", "home")
        await screen.wait_for("\n 1\n 2\n")


async def test_a_drag_copies_the_source_of_wrapped_code(app, standin):
    code = "if ready:\n\tprint(" + ", ".join(f"argument_{n}" for n in range(12)) + ")  # 你好\nend"
    standin.script(f"```python\n{code}\n```")
    async with app() as screen:
        await screen.ask("go")
        await screen.drag((0, screen.place_of("if ready")[1]), (70, screen.place_of("     end")[1]))
        assert screen.copied == code


async def test_search_looks_inside_folded_panels(app, root, standin):
    (root / "a.txt").write_text("hay\n" * 400 + "a Needle [here]\n" + "hay\n" * 50)
    standin.script(call("read", file_path="a.txt"), f"No needle [here].\n\n{LONG}")
    async with app() as screen:
        await screen.ask("go")
        await screen.press("ctrl+f", *"needle [h")
        await screen.wait_for("No needle [here].")
        await screen.press("enter")
        await screen.wait_for("401    a Needle [here]")
        await screen.press("enter")
        await screen.wait_for("No further match")


async def test_subagents_are_nested_also_after_resume(app, standin):
    standin.script(call("subagent", description="look", prompt="p"), call("glob", pattern="*.py"), "None.", "ok")
    async with app() as screen:
        await screen.ask("go")
    async with app(resume=True) as screen:
        await screen.wait_for("┆ ✓ Find files *.py")


async def test_enter_goes_on_after_a_budget(app, standin):
    standin.script(call("glob", pattern="*"), "Finished.")
    async with app(max_steps=1) as screen:
        await screen.ask("go", until="Enter goes on")
        await screen.ask("", until="Finished.")


async def test_no_timer_runs_while_idle_or_waiting(app, standin):
    standin.script(call("bash", command="touch a"), "ok")
    async with app() as screen:
        await screen.send("go")
        await screen.answer("Allow bash")
        await screen.wait_for(lambda: screen.app._frame is None)
        await screen.press("n")
        await screen.wait_for("done ·")
        await screen.wait_for(lambda: screen.app._frame is None)


async def test_themes_differ_and_the_choice_lasts(app):
    def page(screen):
        return {part.style.bgcolor.name for part in screen.app.screen._compositor.render_strips()[0]}

    async with app() as screen:
        await screen.wait_for(lambda: page(screen) == {"#101318"})
        await screen.send("/theme light")
        await screen.wait_for(lambda: page(screen) == {"#ffffff"})
        await screen.wait_for("is saved")
    async with app() as screen:
        await screen.wait_for(lambda: page(screen) == {"#ffffff"})


async def test_after_a_change_of_theme_the_prompt_looks_as_if_the_app_had_started_so(app):
    async def prompt_row(screen):
        await screen.type("draft")
        await screen.press("shift+left", "shift+left")
        await screen.wait_for("❯ draft")
        row = next(strip for strip in screen.app.screen._compositor.render_strips() if "❯ draft" in strip.text)
        await screen.press("end", *["backspace"] * 5)
        return [(part.text, part.style.color, part.style.bgcolor) for part in row]

    async with app() as screen:
        dark = await prompt_row(screen)
        await screen.send("/theme light")
        await screen.wait_for("is saved")
        changed = await prompt_row(screen)
    async with app() as screen:
        assert dark != changed == await prompt_row(screen)


async def test_a_call_shows_while_it_streams(app, root, standin):
    write = call("write", file_path="src/new.py", content="".join(f"row = {n}\n" for n in range(1, 41)))
    write.hold = threading.Event()
    standin.script(write, "ok")
    async with app(mode="edits") as screen:
        await screen.send("go")
        await screen.wait_for("40 row = 40")
        assert "… Write src/new.py" in screen.text and "row = 30" not in screen.text and not (root / "src").exists()
        write.hold.set()
        await screen.wait_for("done ·")
        await screen.press("ctrl+home")
        await screen.wait_for("1 ✓ Write src/new.py +40")
        assert screen.text.count("Write") == 1


async def test_the_side_panel_follows_the_work_and_can_be_hidden(app, root, standin):
    todos = [{"content": "写测试", "status": "completed"}]
    edit = call("edit", file_path="a.txt", old_string="b", new_string="c")
    job = call("bash", command="sleep 600", run_in_background=True)
    standin.script(call("todo_write", todos=todos), call("write", file_path="a.txt", content="a\nb\n"), edit, job, "ok")

    def side():
        return " ".join(
            " ".join(strip.text for strip in screen.app.parts.side.render_lines(Region(0, 0, 40, 50))).split()
        )

    async with app((160, 50), mode="yolo") as screen:
        await screen.ask("go")
        await screen.wait_for(lambda: "✓ 写测试 Changed files /diff a.txt +2 Jobs /jobs ● sleep 600" in side())
        await screen.press("f2")
        await screen.gone("Changed files")
        await screen.press("f2")
        await screen.send("/undo")
        await screen.answer("Undo", "enter")
        await screen.wait_for(lambda: "✓ 写测试 Jobs" in side())
