import stat

import pytest

from deeppilot.session.launch import Launch
from deeppilot.session.saved import list_sessions
from tests.support.standin import StandIn, call


def write(name, content="new\n"):
    return call("write", file_path=name, content=content)


def said(standin):
    return [message["content"] for message in standin.last[1:] if "[DeepPilot]" not in (message["content"] or "")]


async def test_undo_leaves_out_a_file_and_redo_takes_it_back(app, root, standin):
    standin.script(call("bash", command="echo a > a; echo b > b"), "ok")
    async with app(mode="yolo") as screen:
        await screen.ask("go")
        await screen.send("/undo")
        await screen.wait_for("remove b  changed while this ran")
        await screen.answer("Undo turn 1", "down", "space", "enter")
        await screen.wait_for("Undo: 1 file")
        assert [path.name for path in root.iterdir()] == ["b"]
        await screen.send("/redo")
        await screen.answer("Redo", "enter")
        await screen.wait_for("Redo: 1 file")
    assert (root / "a").read_text() == "a\n"


async def test_a_short_list_to_tick_is_not_cut(app, standin):
    name = "a_name_that_is_too_long_to_share_a_row_with_its_remark.txt"
    standin.script(call("bash", command=f"echo a > {name}"), "ok")
    async with app(mode="yolo") as screen:
        await screen.ask("go")
        await screen.send("/undo")
        await screen.wait_for(f"[x] remove {name}")
        await screen.wait_for("it may be yours")


async def test_an_overlap_is_shown_and_is_overwritten_only_when_ticked(app, root, standin):
    (root / "a").write_text("old\n")
    standin.script(call("bash", command="echo new > a"), "ok")
    async with app(mode="yolo") as screen:
        await screen.ask("go")
        (root / "a").write_text("mine\n")
        await screen.send("/undo")
        await screen.wait_for("[ ] restore a  conflict")
        await screen.answer("Undo", "enter")
        await screen.wait_for("nothing was changed")
        assert (root / "a").read_text() == "mine\n"
        await screen.send("/undo")
        await screen.answer("Undo", "space", "enter")
        await screen.wait_for("Undo: 1 file")
    assert (root / "a").read_text() == "old\n"


@pytest.mark.parametrize(("way", "file_stays", "talk_stays"), [("1", 0, 0), ("2", 1, 0), ("3", 0, 1)])
async def test_rewind_to_a_prompt(app, root, standin, way, file_stays, talk_stays):
    standin.script(write("a"), "A", write("b"), "B", "C")
    standin.expected_breaks = 1 - talk_stays
    async with app(mode="edits") as screen:
        await screen.ask("one")
        await screen.ask("two")
        await screen.send("/rewind")
        await screen.answer("Rewind to", *"prompt: two", "enter")
        await screen.wait_for("b deleted")
        await screen.answer("Rewind what", way, "enter")
        await screen.wait_for("Rewind: 1 file" if talk_stays else lambda: screen.draft == "two")
        await screen.ask(" again")
    assert (root / "a").exists() and (root / "b").exists() == file_stays
    assert ("B" in said(standin)) == talk_stays and "A" in said(standin)


async def test_a_rewind_is_itself_undone(app, root, standin):
    standin.script(write("a"), "A", "B")
    async with app(mode="edits") as screen:
        await screen.ask("one")
        await screen.send("/rewind 1")
        await screen.answer("Rewind what", "enter")
        await screen.wait_for("is rewound")
        assert not (root / "a").exists()
        await screen.send("/redo")
        await screen.answer("Redo", "enter")
        await screen.wait_for("The rewind is taken back")
        await screen.send("/redo")
        await screen.wait_for("nothing to redo")
        await screen.ask("two")
    assert (root / "a").exists() and "A" in said(standin)


async def test_fork_from_a_step_leaves_the_original(app, standin):
    standin.script(call("glob", pattern="*"), "A", "B")
    async with app() as screen:
        await screen.ask("one")
        original = screen.app.controller.view.session.path
        before = original.read_bytes()
        await screen.send("/fork 2")
        await screen.wait_for("This is the fork")
        await screen.ask("two")
    assert original.read_bytes() == before
    assert "A" not in said(standin) and len(standin.observations) == 1


async def test_new_rename_resume_and_delete(app, root, workspace, standin):
    standin.script("Apples.", "Pears.")
    async with app() as screen:
        await screen.ask("one")
        await screen.press(*"/rename [b]苹果", "enter", "shift+tab", *"/new", "enter")
        await screen.wait_for("Things to try")
        assert "· edits" in screen.text
        await screen.ask("two")
    async with app(first=["/resume"]) as screen:
        await screen.wait_for("[b]苹果")
        await screen.answer("Resume", *"苹", "enter")
        await screen.wait_for("Apples.")
        elsewhere = Launch.at(root, {}).resuming(next(s.id for s in list_sessions(workspace) if s.title == "two"))
        await screen.send("/resume")
        await screen.answer("Resume", "enter")
        await screen.answer("open elsewhere", "escape")
        elsewhere.log.close()
        await screen.send("/delete")
        await screen.answer("Delete a session", "enter")
        await screen.answer("Delete “two”", "2", "enter")
        await screen.wait_for("Deleted")
    assert [session.title for session in list_sessions(workspace)] == ["[b]苹果"]


async def test_switching_model_and_effort_warns_of_the_miss(app, standin):
    standin.script("A", "B")
    standin.expected_breaks = 1
    async with app() as screen:
        await screen.ask("one")
        await screen.press(*"/effort low", "enter", *"/model", "enter")
        await screen.answer("The model is", "2", "enter")
        await screen.wait_for("deepseek-v4-pro ·")
        assert "misses the cache" in " ".join(screen.text.split())
        await screen.ask("two")
    assert (standin.requests[1]["model"], standin.requests[1]["reasoning_effort"]) == ("deepseek-v4-pro", "low")


async def test_reports_check_export_and_custom_commands(app, root, standin):
    (root / ".agents/commands").mkdir(parents=True)
    (root / ".agents/commands/review.md").write_text("Review $ARGUMENTS.")
    standin.script(write("a"), "**Fine.**", "A summary.")
    async with app((100, 40), mode="edits") as screen:
        await screen.send("/check echo checked-$((1+1))")
        await screen.ask("/review a.py")
        assert "checked-2" in screen.text and said(standin)[0] == "Review a.py."
        for command, shown in {
            "/context": "of 1,048,576 tokens",
            "/cost": "cache hits",
            "/copy": "Copied",
            "/export talk.md": "Exported",
            "/export a": "another",
            "/mode nope": "must be one of",
            "/udno": "/help lists them",
            "/jobs kill x": "There is no job",
            "/compact": "Context compacted",
        }.items():
            await screen.send(command)
            await screen.wait_for(shown)
        assert screen.copied == "**Fine.**"
    assert "**Fine.**" in (root / "talk.md").read_text()


async def test_a_wrong_key_is_replaced_and_the_session_goes_on(app, workspace, standin):
    standin.key = "sk-right-0123456789"
    standin.script("ok")
    async with app() as screen:
        await screen.ask("go", until="/login")
        await screen.send("/login")
        await screen.answer("Paste your API key")
        await screen.paste(f"{standin.key}\n")
        await screen.wait_for("Key ❯ •••")
        await screen.press("enter")
        await screen.wait_for("is stored")
        await screen.ask("again")
        assert standin.key not in screen.text
    holders = [path for path in workspace.home.state.rglob("*") if path.is_file() and b"sk-right" in path.read_bytes()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in holders] == [0o600]


async def test_the_first_run_offers_a_local_server(app, standin, monkeypatch, configure):
    # No request goes to the default server: there is no key for it. Were one tried, it would meet this proxy.
    proxy = StandIn()
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    monkeypatch.delenv("DEEPPILOT_BASE_URL")
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    configure(f'[local_servers]\nollama = "{standin.url}/v1"\nlmstudio = "{proxy.url}"\nllamacpp = "{proxy.url}"')
    standin.pages["/v1/models"] = {"data": [{"id": "qwen3"}]}
    standin.script("Local.")
    async with app() as screen:
        await screen.answer("Paste your API key", *"not a key", "enter")
        await screen.wait_for("That key")
        await screen.answer("Paste your API key", "2", "enter")
        await screen.answer("Which server", "enter")
        await screen.ask("go", until="Local.")
    async with app() as screen:
        await screen.wait_for("qwen3 · ask")
    proxy.close()


async def test_resuming_never_brings_yolo_back(app, standin):
    standin.script("Planned.")
    async with app(mode="plan") as screen:
        await screen.ask("one")
    async with app(mode="yolo") as screen:
        await screen.press(*"/new", "enter", *"/mode ask", "enter", *"/resume", "enter")
        await screen.answer("Resume", "enter")
        await screen.wait_for("Planned.")
        assert screen.app.controller.view.session.settings.mode == "plan"


async def test_a_fork_keeps_the_model_and_is_no_crash(app, standin):
    standin.script(call("glob", pattern="*"), "A")
    async with app() as screen:
        await screen.ask("one")
        await screen.press(*"/model deepseek-v4-pro", "enter", *"/fork 2", "enter")
        await screen.wait_for("This is the fork")
        assert "deepseek-v4-pro ·" in screen.text and "was stopped" not in screen.text


async def test_after_a_rewind_the_model_still_knows_the_mode_and_what_was_undone(app, standin):
    standin.script(write("a.txt"), "A", "B", "C", "D")
    standin.expected_breaks = None
    async with app(mode="edits") as screen:
        await screen.ask("one")
        await screen.send("/mode plan")
        await screen.ask("two")
        await screen.press(*"/mode edits", "enter", *"/effort low", "enter")
        await screen.ask("three")
        await screen.send("/undo")
        await screen.answer("Undo", "enter")
        await screen.send("/rewind 3")
        await screen.answer("Rewind what", "enter")
        await screen.wait_for("rewound to just after step 2.")
        assert [
            block.step for block in screen.app.controller.view.transcript.blocks if block.step and block.rewound
        ] == [3, 4]
        await screen.ask("four")
    notes = [message["content"] for message in standin.last if "[DeepPilot]" in message["content"]]
    assert "a.txt" in notes[-2] and "edits" in notes[-1]


async def test_a_model_file_that_cannot_start_leaves_the_session_as_it_was(app, standin):
    standin.script("Still here.")
    async with app() as screen:
        await screen.send("/login")
        await screen.answer("Paste", "3", "enter")
        await screen.answer("Which GGUF", *"/no/such.gguf", "enter")
        await screen.wait_for("✗")
        await screen.wait_for(lambda: not screen.app.controller.activity)
        await screen.ask("go", until="Still here.")
