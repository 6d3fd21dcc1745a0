"""Finds text that bypasses the catalog.

The pseudo-language has no Latin letter, and nor has what the user and the model write here. So a Latin word on the
screen is a name that stays the same in every language, or it was never marked.
"""

import asyncio
import re
import subprocess
import sys
from string import ascii_letters

import pytest

from deeppilot.cli.arguments import SUBCOMMANDS, parse
from deeppilot.frontends import language
from deeppilot.frontends.interactive.commands import available, run_slash_command
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.session.log import SessionError
from tests.support import catalog
from tests.support.standin import Say, call, error
from tests.support.tools import git

CYRILLIC = str.maketrans(ascii_letters, "".join(chr(0x430 + number % 26) for number in range(52)))
KEYS = "Enter Esc Tab Shift Ctrl Alt Space Up Down PgUp PgDn Home End"
NAMES = "DeepPilot deeppilot deepseek flash pro main git status path command"
VALUES = "strict plan ask edits auto yolo off low high max dark light en zh on kill remove"
TOOLS = "bash read write edit grep glob todo"
MCP_ACTIONS = ("add", "list", "login", "logout")
STAYS = {*f"{KEYS} {NAMES} {VALUES} {TOOLS}".split()}


@pytest.fixture(autouse=True)
def pseudo_language(tmp_path, monkeypatch):
    def disguised(template):
        parts = re.split(r"(\{\{|\}\}|\{[^}]*\}|%(?:\(\w+\))?[sr])", template)
        return "".join(part if number % 2 else part.translate(CYRILLIC) for number, part in enumerate(parts))

    made = catalog.updated(catalog.read(catalog.PO_FILES[0]))
    for message in made:
        if message.id:
            message.string = (disguised(message.id[1]),) if message.pluralizable else disguised(message.id)
    path = tmp_path / "locale/zh_CN/LC_MESSAGES/deeppilot.mo"
    path.parent.mkdir(parents=True)
    path.write_bytes(catalog.compiled(made))
    for module in (language, sys.modules["deeppilot.cli.parser"]):
        monkeypatch.setattr(module, "CATALOGS", str(tmp_path / "locale"))
    monkeypatch.setenv("DEEPPILOT_LANGUAGE", "zh")
    language.use_language("zh")


@pytest.fixture
def story(root, standin):
    (root / "甲").write_text("一\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "一"]):
        git(root, *words)
    standin.script(
        Say(
            thought="先看。",
            calls=[("read", {"file_path": "甲"}), ("grep", {"pattern": "一"}), ("glob", {"pattern": "甲"})],
        ),
        call("todo_write", todos=[{"content": "改", "status": "completed"}]),
        call("edit", "再改。", file_path="甲", old_string="一", new_string="二"),
        error(500, "忙"),
        call("bash", command=": > 乙"),
        "好了。",
    )


def unmarked(text):
    """Leaves out paths, slash commands, options, ids, and the capitals that stand for an argument."""
    text = re.sub(r"\S*/\S*|--?[a-z][\w-]*|\{[\w,]+\}|\b[0-9a-f]{7,}\b|\b[A-Z_]+\b", " ", text, flags=re.ASCII)
    return set(re.findall(r"[A-Za-z]{2,}", text)) - STAYS


def check(found):
    faults = [f"{place}: {' '.join(sorted(words))}" for place, words in found.items() if words]
    assert not faults, "\n".join(faults)


async def test_the_app(app, story):
    found = {}

    async def look(name):
        await screen.pilot.pause(0.1)
        found[name] = unmarked(screen.text)

    async def run(name):
        try:
            await run_slash_command(screen.app.controller.view, name, "")
        except (InputError, SessionError) as error:
            screen.app.controller.tell(str(error), "error")

    def waits_for_user():
        return screen.app.dialogs.top or len(screen.app.screen_stack) > 1

    async with app((200, 100)) as screen:
        await look("welcome")
        await screen.send("改")
        for name in ("edit", "bash"):
            await screen.answer(name.translate(CYRILLIC))
            await look(name)
            await screen.press("y")
        await screen.wait_for(lambda: "好了" in screen.text and not screen.app.controller.activity)
        await look("transcript")
        # The others show names of settings, start the model, or leave.
        left_out = ("status", "init", "compact", "commit", "login", "export", "model", "new", "quit")
        for command in available(None):
            if command.name not in left_out:
                running = asyncio.create_task(run(command.name))
                await screen.wait_for(lambda running=running: running.done() or waits_for_user())
                await look(command.name)
                if len(screen.app.screen_stack) > 1:
                    await screen.press("escape")
                else:
                    running.cancel()
                await asyncio.wait([running])
                await screen.wait_for(lambda: not waits_for_user())
    check(found)


def test_help(capsys):
    found = {}
    for command in ("", *SUBCOMMANDS):
        with pytest.raises(SystemExit):
            parse([*command.split(), "--help"])
        found[command] = unmarked(capsys.readouterr().out) - {*SUBCOMMANDS, *MCP_ACTIONS}
    check(found)


def test_the_command_line(story, root, tmp_path):
    def run(line):
        start = f"""
from deeppilot.frontends import language
language.CATALOGS = {str(tmp_path / "locale")!r}
from deeppilot.cli.main import main
main()"""
        done = subprocess.run([sys.executable, "-c", start, *line.split()], cwd=root, input=b"", capture_output=True)
        return (done.stdout + done.stderr).decode()

    lines = ("-p 改 --mode yolo", "sessions", "why 甲:1", "undo", "redo", "prune", "-r 无 -p 改")
    found = {line: unmarked(run(line)) - {*SUBCOMMANDS} for line in lines}
    # What the tools told the model is English, and a page shows it as it was.
    page = re.sub(r'(?s)<(style|pre).*?</\1>|<details class="note">.*?</details>', "", run("export --format html"))
    found["page"] = unmarked(re.sub(r"<[^>]*>|&\w+;", " ", page))
    check(found)
