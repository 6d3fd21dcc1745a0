from tests.support.terminal import ENTER, ESC

BANNER = "the replies are recorded"


def approve(app, title):
    app.wait_for(lambda: title in app.text and "y yes" in app.text and "Tab then" not in app.text)
    assert BANNER in app.text
    app.send("y" + ENTER)
    app.wait_for(lambda: title not in app.text)


def test_the_first_run_offers_the_tour_and_goes_on_after_it(terminal, standin, root, tmp_path, monkeypatch):
    # No request goes to the default server: there is no key for it. Were one tried, it would meet this proxy.
    monkeypatch.setenv("HTTPS_PROXY", standin.url)
    monkeypatch.delenv("DEEPPILOT_BASE_URL")
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    (tmp_path / "gitconfig").write_text("")
    (scratch := tmp_path / "scratch").mkdir()
    app = terminal(columns=80, rows=24, TMPDIR=str(scratch))
    app.wait_for("4. Take the tour first")
    app.send("4" + ENTER)
    app.wait_for(lambda: "Tour 1 of 5" in app.text and "A test fails" in app.text)
    (program,) = scratch.glob("*/shop/basket.py")
    faulty = program.read_text()
    app.send(ENTER)
    approve(app, "Allow bash")
    approve(app, "Allow edit")
    approve(app, "Allow bash")
    app.wait_for("Tour 3 of 5")
    assert "item.price * item.quantity" in program.read_text()

    app.type("/diff")
    app.wait_for(lambda: "Hunk 1 of 1" in app.text and "ignores the quantity" in app.text and BANNER in app.text)
    app.send(ESC)
    app.wait_for("Type /why basket.py:13")
    app.type("/why basket.py:13")
    app.wait_for(lambda: "Tour 5 of 5" in app.text)
    app.type("/commit")
    app.wait_for(lambda: "Commit 1 file" in app.text and "Count each item's quantity" in app.text)
    app.send(ESC)
    app.wait_for(lambda: "Commit 1 file" not in app.text and "Count each item's quantity" not in app.text)
    app.type("/undo")
    app.wait_for("restore basket.py")
    app.send(ENTER)
    app.wait_for("That is the tour")
    assert program.read_text() == faulty

    app.type("/quit")
    app.wait_for(lambda: "The tour is over" in app.text and "Paste your API key" in app.text)
    assert not [*scratch.glob("deeppilot-tour-*")] and not [*root.iterdir()] and not standin.requests


def test_a_rejected_step_is_offered_again_and_nothing_false_is_said(terminal):
    app = terminal("tour", "--plain")
    app.wait_for("A test fails")
    app.send(ENTER)
    app.wait_for(lambda: "y yes" in app.text and "Tab then" not in app.text)
    app.send("n" + ENTER)
    app.wait_for(lambda: "Tour 1 of 5" in app.text and "y yes" not in app.text)
    app.type("/btw what is this?")
    app.wait_for("The recording has no answer")
    app.type("again")
    app.wait_for("y yes")
    assert "Three teas" not in app.text and "unittest" in app.text.rpartition("Allow bash")[2]
