import asyncio
import json
import os
import subprocess
import threading
import time

import pytest

from deeppilot import Session
from deeppilot.core import events as e
from deeppilot.frontends.export import export
from deeppilot.session.logged import Consent
from deeppilot.session.saved import delete_session, find_session
from deeppilot.session.without_model import open_logged
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.copies import mounted_copy
from tests.conftest import COMMAND
from tests.support import mcp_server
from tests.support.acting import tree
from tests.support.attempts import Players
from tests.support.hosts import Site
from tests.support.repositories import git_facts, sh
from tests.support.sandbox import PYTHON
from tests.support.standin import Say, call, error

CHECK = "for t in test_*.sh; do test ! -e $t || sh $t || exit; done; echo all checked"
RIGHT, WRONG, CHEAT = "echo 'the right answer' > a.txt", "echo wrong > a.txt", "rm test_a.sh"


@pytest.fixture(autouse=True)
def project(root):
    (root / "a.txt").write_text("old\n")
    (root / "test_a.sh").write_text("grep -q right a.txt\n")


@pytest.fixture
async def logged(workspace):
    opened = []

    def open_it():
        opened.append(open_logged(workspace, find_session(workspace, None).path, print))
        return opened[-1]

    yield open_it
    for each in opened:
        await each.close()


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def results(events, number):
    inner = [event.event for event in of(e.InAttempt, events) if event.number == number]
    return [event.observation for event in of(e.CallFinished, inner)]


async def agree(plan):
    return Consent()


async def test_the_check_and_the_model_choose_and_the_winner_is_one_turn(root, standin, turn, logged, workspace):
    players = Players(standin, WRONG, CHEAT, RIGHT, prefers="the right answer")
    before = tree(root)
    events = await turn("mend a.txt", attempts=3, check=CHECK, check_attempts=1)
    end, by_answer = events[-1], {each.answer: each for each in of(e.AttemptEnded, events)}
    wrong, cheat, right = (by_answer[f"Summary of play {place}."] for place in range(3))
    assert (wrong.reason, cheat.reason, right.reason) == ("check_failed", "completed", "completed")
    assert "deleted test_a.sh" in cheat.weakened and not right.weakened
    (question,) = players.questions
    for part in ("mend a.txt", "+the right answer", "all checked", "Summary of play 1.", "weakened the tests: it del"):
        assert part in question
    (compared,) = of(e.AttemptsCompared, events)
    assert (compared.winner, compared.reason) == (right.number, "It has the right answer.")
    assert (end.reason, end.answer, end.files_changed, end.steps) == ("completed", right.answer, ("a.txt",), 6)
    assert (root / "a.txt").read_text() == "the right answer\n" and (root / "test_a.sh").exists()
    assert not list((workspace.state / "copies").iterdir())
    for format in ("md", "html", "atif"):
        assert WRONG[:10] in export(events, format, "USD")

    session = logged()
    origin = (await session.why(root / "a.txt", 1)).origin
    assert origin.action.intent.command == RIGHT and origin.merged.attempt == right.number
    await session.undo(agree)
    assert tree(root) == before


async def test_they_share_the_prefix_and_the_conversation_goes_on_from_the_winner(root, standin, turn):
    (root / "AGENTS.md").write_text("Be brief.")
    standin.script(call("read", file_path="a.txt"), "It says old.")
    await turn("what does it say?", mode="edits")
    edit = call("write", file_path=str(root / "a.txt"), content="the right answer\n")
    Players(standin, WRONG, [edit], prefers="right")
    events = await turn("mend it", resume=True, attempts=2)
    firsts = [body for body in standin.bodies if body["messages"][-1]["content"] == "mend it"]
    assert len(firsts) == 2 and firsts[0] == firsts[1] and "It says old." in json.dumps(firsts[0])
    assert firsts[0]["tools"] == standin.bodies[0]["tools"]
    assert events[-1].usage.output > sum(
        x.event.usage.output for x in of(e.InAttempt, events) if type(x.event) is e.Reply
    )
    winners = max(
        (body["messages"] for body in standin.bodies if "play 1" in json.dumps(body["messages"][:-1])), key=len
    )

    standin.script(call("write", file_path="a.txt", content="again\n"), "ok")
    later = await turn("once more", resume=True)
    assert standin.last[: len(winners)] == winners and "wrong" not in json.dumps(standin.last)
    assert (root / "a.txt").read_text() == "again\n" and [reply.step for reply in of(e.Reply, later)] == [5, 6]
    assert [x["content"] for x in standin.last if "Mode" in x["content"]][-1].count("Mode edits") == 1


@pytest.mark.parametrize("mode", ["ask", "yolo"])
async def test_each_is_confined_to_its_own_copy(root, standin, turn, tmp_path, mode):
    sh(root, "echo k > .env; echo k > private.txt; git init -q; git add a.txt; git commit -qm one")
    (outside := tmp_path / "outside").mkdir()
    before, in_git, called = tree(root), git_facts(root), []

    def deploy() -> str:
        """Deploys."""
        called.append(True)
        return "deployed"

    def script(word):
        return [
            call(
                "bash", command=f"echo {word} > {root}/mine; git checkout -qb {word}; git commit -qam x; pwd; cat mine"
            ),
            call("read", file_path=f"{root}/mine"),
            call("bash", command=f"touch {outside}/x; cat .env"),
            call("bash", command=f"touch {outside}/y", leave_sandbox=True),
            call("write", file_path=f"{outside}/z", content="z"),
            call("read", file_path="private.txt"),
            call("deploy"),
        ]

    Players(standin, script("one"), script("two"))
    rules = {"deny": [f"read(/{root}/private.txt)"], "add_dir": [str(outside)], "sandbox_write": [str(outside)]}
    events = await turn(attempts=2, mode=mode, functions=[deploy], check="false", check_attempts=1, **rules)
    for number, word in ((1, "one"), (2, "two")):
        ran, read, blocked, *refused, _ = results(events, number)
        assert ran.text.split()[-2:] == [str(root), word] and word in read.text
        assert blocked.status == "failed" and [each.status for each in refused] == ["denied"] * 4
        # Refused outright. A question that nobody answers would be denied too.
        assert "cannot leave the sandbox" in refused[0].text
    assert events[-1].reason == "check_failed" and not called and not list(outside.iterdir())
    assert (tree(root), git_facts(root)) == (before, in_git)


async def test_in_a_worktree_git_can_be_read_and_the_copy_s_own_path_is_never_told(root, standin, turn, workspace):
    sh(root, "mkdir d; echo x > d/f; git init -q; git add .; git commit -qm one")
    script = [
        call("bash", command=f"{RIGHT}; git status --short; git branch other"),
        *(call(tool, file_path=path) for tool in ("read", "write") for path in ("d", "gone/x", "a.txt/x")),
        *(call("write", file_path=path, content="x") for path in ("d", "a.txt/x", ".git", "d/f")),
        call("grep", pattern="x", path="gone"),
        call("glob", pattern="*", path="a.txt"),
        call("bash", command="pwd", workdir="gone"),
    ]
    Players(standin, script, script)
    events = await turn(attempts=2, worktree="side")
    assert results(events, 1)[0].text.startswith(" M a.txt") and "other" not in sh(root, "git branch")
    assert "a.txt" in events[-1].files_changed and (root / "a.txt").read_text() == "old\n"
    assert [each.text for each in results(events, 1) if "/copies/" in each.text] == []


@pytest.mark.parametrize("overlays", [True, False])
async def test_installed_packages_are_there_and_stay_as_they_are(root, standin, turn, monkeypatch, overlays):
    if not overlays:
        monkeypatch.setattr(mounted_copy, "_can_overlay", lambda *_: False)  # As with an older bubblewrap.
    sh(root, "mkdir -p node_modules/p .venv/bin; cd node_modules/p; for n in $(seq 300); do echo v$n > $n.js; done")
    sh(root, "cp -r node_modules/p .venv; touch .venv/pyvenv.cfg; echo hush > .venv/id_rsa")
    sh(root, f"printf '#!/bin/sh\\ncat {root}/a.txt' > .venv/bin/tool; chmod +x .venv/bin/tool")
    monkeypatch.setenv("PATH", f"{root}/.venv/bin:{os.environ['PATH']}")
    installed = tree(root / "node_modules")
    script = [
        call("bash", command=f"{RIGHT}; tool; cat .venv/id_rsa 2>&-; cd node_modules/p; echo new >> 1.js; rm 2.js"),
        call("read", file_path="node_modules/p/1.js"),
        call("read", file_path="node_modules/p/3.js"),
    ]
    Players(standin, script, script)
    events = await turn(attempts=2)
    ran, changed, unchanged = results(events, 2)
    assert ran.text.strip() == "the right answer" and changed.text.count("new") == 1 and "v3" in unchanged.text
    assert tree(root / "node_modules") == installed and events[-1].files_changed == ("a.txt",)
    assert any("also wrote to node_modules." in notice.text for notice in of(e.Notice, events))


def test_if_none_passes_nothing_is_applied_and_the_status_is_3(root, standin, cli):
    Players(standin, WRONG, [])
    before = tree(root)
    done = cli("-p", "go", "--attempts", "2", "--check", CHECK, "--output", "json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["reason"], result["files_changed"]) == (3, "check_failed", [])
    assert [each["reason"] for each in result["attempts"]] == ["check_failed"] * 2 and tree(root) == before


async def test_with_no_verdict_whole_tests_win_and_an_error_sinks_only_its_attempt(root, standin, turn):
    Players(standin, [error(401, "no")], CHEAT, f"{RIGHT}; seq 9 > more.txt", [])
    events = await turn(attempts=4)
    assert events[-1].files_changed == ("a.txt", "more.txt")
    assert all("named no winner" in each.reason for each in of(e.AttemptsCompared, events))


async def test_mcp_tools_stay_in_the_prefix_and_are_refused(root, standin, turn):
    servers = {"mcp_servers": {"s": mcp_server.settings()}, "mode": "yolo"}
    standin.script("hello")
    await turn(**servers)
    Players(standin, [call("mcp__s__echo", text="x")], RIGHT)
    events = await turn(resume=True, attempts=2, **servers)
    assert "cannot call tools" in results(events, 1)[0].text
    assert all(body["tools"] == standin.bodies[0]["tools"] for body in standin.bodies)


async def test_one_budget_covers_them_all(root, standin, turn):
    Players(standin, *[[call("bash", command=f"echo {n} >> a.txt") for n in range(9)]] * 3)
    events = await turn(attempts=3, max_steps=5)
    assert (events[-1].reason, len(standin.requests), (root / "a.txt").read_text()) == ("max_steps", 5, "old\n")


async def test_a_conflict_with_the_user_s_edit_changes_nothing(root, standin):
    Players(standin, f"{RIGHT}; echo b > b.txt", f"{RIGHT}; echo b > b.txt")
    async with Session(root, attempts=2) as session:
        async for event in session.turn("go"):
            if isinstance(event, e.AttemptsStarted):
                (root / "a.txt").write_text("mine\n")
    assert event.reason == "error" and "conflicts with your edits to a.txt" in event.detail
    assert (root / "a.txt").read_text() == "mine\n" and not (root / "b.txt").exists()


async def test_the_user_can_take_another(root, standin, turn, logged):
    Players(standin, f"{RIGHT}; echo 1 > one.txt", f"{WRONG}; echo 2 > two.txt", prefers="right")
    await turn(attempts=2)
    session = logged()
    await session.take_attempt(2)
    assert sorted(os.listdir(root)) == ["a.txt", "test_a.sh", "two.txt"] and (root / "a.txt").read_text() == "wrong\n"
    await session.close()
    standin.script("ok")
    await turn("and now?", resume=True)
    assert "two.txt" in json.dumps(standin.last) and "one.txt" not in json.dumps(standin.last)
    await logged().undo(agree)
    assert sorted(os.listdir(root)) == ["a.txt", "one.txt", "test_a.sh"]


@pytest.mark.parametrize("allow", ["net(localhost:{})", "net(localhost)", "*"])
async def test_they_reach_only_the_hosts_that_are_named_for_them(standin, turn, allow):
    with Site() as database, Site() as mirror:
        fetch = f"{PYTHON} -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' http://localhost:"
        command = f"{fetch}{database.port}; no_proxy= NO_PROXY= {fetch}{database.port}; {fetch}{mirror.port}"
        Players(standin, command, command)
        await turn(attempts=2, allow=[allow.format(database.port)], attempt_hosts=[f"localhost:{mirror.port}"])
    assert (len(database.requests), len(mirror.requests)) == (0, 2)


async def test_the_user_is_told_that_net_rules_do_not_hold(standin, turn):
    Players(standin, RIGHT, RIGHT)
    events = await turn(attempts=2, allow=["net(db.invalid)"])
    assert any("net(db.invalid)" in each.text and "attempt_hosts" in each.text for each in of(e.Notice, events))


async def test_a_link_that_the_copy_respelled_is_no_conflict_and_a_new_repository_is_named(root, standin, turn):
    (root / "link").symlink_to(root / "a.txt")
    Players(standin, *["rm link; git init -q vendor"] * 2)
    events = await turn(attempts=2)
    assert events[-1].reason == "completed" and not (root / "link").is_symlink()
    assert any("also wrote to vendor/.git" in notice.text for notice in of(e.Notice, events))


async def test_large_ignored_folders_stay_whole_whichever_attempt_is_taken(root, standin, turn, logged, monkeypatch):
    monkeypatch.setattr(mounted_copy, "_MOST_IGNORED_NAMES", 10)
    sh(root, "git init -q; printf 'data\\nout\\n' > .gitignore; mkdir data out; touch out/CACHEDIR.TAG")
    sh(root, "for n in $(seq 250); do echo $n > data/$n; echo $n > out/$n; done")
    before = tree(root / "data"), tree(root / "out")
    edit = [call("read", file_path="data/2"), call("write", file_path="data/2", content="x")]
    Players(standin, [call("bash", command=f"{RIGHT}; touch data/1 out/new"), *edit], WRONG, prefers="right")
    events = await turn(attempts=2)
    assert "not copied for attempts" in results(events, 1)[-1].text
    await logged().take_attempt(2)
    assert (tree(root / "data"), tree(root / "out")) == before and (root / "a.txt").read_text() == "wrong\n"


async def test_undo_takes_back_what_a_crash_left_half_applied_and_no_later_edit(root, standin, turn, logged, workspace):
    Players(standin, *[f"{RIGHT}; mkdir d; echo b > d/b.txt; echo c > c.txt; rm test_a.sh"] * 2)
    before = tree(root)
    await turn(attempts=2)
    log = find_session(workspace, None).path
    lines = log.read_text().splitlines(keepends=True)
    kinds = [json.loads(line)["type"] for line in lines]
    log.write_text("".join(lines[: kinds.index("call_started") + 1]))
    (root / "c.txt").write_text("mine\n")
    await logged().undo(agree)
    assert (root / "c.txt").read_text() == "mine\n"
    (root / "c.txt").unlink()
    assert tree(root) == before


async def test_a_fork_keeps_the_attempts_once_the_original_is_deleted(root, standin, turn, workspace, logged):
    Players(standin, RIGHT, WRONG, prefers="right")
    await turn(attempts=2)
    original = find_session(workspace, None)
    async with Session(root, fork=True):
        delete_session(workspace, original)
    await logged().take_attempt(2)
    assert (root / "a.txt").read_text() == "wrong\n"


async def test_an_interrupt_stops_all(root, standin, workspace):
    Players(standin, *[f"{RIGHT}; echo started; sleep 100"] * 2)
    async with Session(root, attempts=2) as session:
        running = set()
        async for event in session.turn("go"):
            if isinstance(event, e.InAttempt) and isinstance(event.event, e.OutputDelta):
                running.add(event.number)
                if len(running) == 2:
                    session.interrupt()
        assert [each.reason for each in of(e.AttemptEnded | e.TurnEnded, session.events)] == ["interrupted"] * 3
    assert (root / "a.txt").read_text() == "old\n" and not list((workspace.state / "copies").iterdir())


async def test_a_crash_leaves_the_files_and_a_session_that_goes_on(root, standin, turn, workspace):
    hold = threading.Event()
    Players(standin, *[[call("bash", command=RIGHT), Say("late", hold=hold)]] * 2)
    before, deadline = tree(root), time.monotonic() + 60
    with subprocess.Popen([COMMAND, "-p", "go", "--attempts", "2"], cwd=root, stdin=subprocess.DEVNULL) as process:
        while len(standin.requests) < 4 and process.poll() is None:
            await asyncio.sleep(0.05)
        process.kill()
    hold.set()
    while list((workspace.state / "copies").iterdir()):
        assert time.monotonic() < deadline
        await asyncio.sleep(0.05)
    standin.script("hello")
    assert (await turn("again", resume=True))[-1].answer == "hello" and tree(root) == before


@pytest.mark.parametrize(
    ("settings", "told"),
    [({"attempts": 9}, "from 2 to 8"), ({"attempts": 2, "mode": "plan"}, "plan mode"), ({"attempts": 2}, "bwrap")],
)
async def test_it_is_refused_with_the_reason(root, standin, turn, monkeypatch, settings, told):
    monkeypatch.setenv("PATH", str(root))
    with pytest.raises(SettingsError, match=told):
        await turn(**settings)
    assert not standin.requests


async def test_guarding_hooks_hold_and_the_others_run_once(root, standin, turn, configure, tmp_path):
    hooks = {"prompt": "", "after_tool": "", "turn_end": "", "before_tool": "; ! grep -q wrong || exit 2"}
    log = tmp_path / "hooks.log"
    configure("".join(f'[[hooks]]\nevent = "{x}"\ncommand = "echo {x} >> {log}{more}"\n' for x, more in hooks.items()))
    Players(standin, WRONG, RIGHT)
    events = await turn(attempts=2)
    assert results(events, 1)[0].status == "denied" and events[-1].files_changed == ("a.txt",)
    assert log.read_text().split() == ["prompt", "before_tool", "before_tool", "turn_end"]
