import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from deeppilot.core import codec
from deeppilot.core.events import Notice
from deeppilot.core.values import Intent, Typing
from deeppilot.permissions.rules import parse_rule
from deeppilot.settings.schema import SettingsError
from deeppilot.workspace.paths import Workspace


def fetch(host, private=False):
    return Intent("web_fetch", "network", host, hosts=(host,), private_address=private)


def call(tool, kind="external"):
    return Intent(tool, kind, "")


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("strict", "ask   ask   ask   ask   ask   ask   ask   allow"),
        ("plan", "  allow allow deny  deny  ask   deny  allow allow"),
        ("ask", "   allow allow ask   ask   ask   ask   allow allow"),
        ("edits", " allow allow allow ask   ask   ask   allow allow"),
        ("auto", "  allow allow allow allow ask   ask   allow allow"),
        ("yolo", "  allow allow allow allow allow allow allow allow"),
    ],
)
async def test_the_modes(judge, mode, expected):
    policy = judge()
    policy.settings = replace(policy.settings, mode=mode)
    verdicts = [await policy.file("read", "a"), await policy.bash("ls")]
    verdicts += [await policy.file("write", "a"), await policy.bash("make")]
    others = fetch("a.test"), call("mcp__a__b"), call("todo_write", "internal"), call("exit_plan_mode", "internal")
    verdicts += [await policy.judge(intent) for intent in others]
    assert [verdict.effect for verdict in verdicts] == expected.split()
    assert [verdict.read_only for verdict in verdicts[1:4]] == [True, False, False]
    assert verdicts[3].sandboxed == (mode == "auto")


async def test_plan_refuses_changes_that_a_rule_allows(judge):
    policy = judge(mode="plan", allow=("bash", "edit"))
    for verdict in (await policy.bash("touch a"), await policy.file("edit", "a")):
        assert verdict.effect == "deny"
        assert "present your plan" in verdict.why


async def test_auto_and_the_sandbox(judge, project):
    assert (await judge(mode="auto").bash("cat .env")).sandboxed
    leaving = await judge(mode="auto", allow=("bash",)).bash("make", leaves_sandbox=True)
    assert (leaving.effect, leaving.sandboxed, leaving.rules) == ("ask", False, ())
    asked = await judge(mode="auto", ask=("bash(make *)",)).bash("make")
    assert (asked.effect, asked.sandboxed) == ("ask", True)
    for command in ("make", "cat .env"):
        without = await judge(mode="auto", problem="bwrap is missing.").bash(command)
        assert (without.effect, without.sandboxed) == ("ask", False)
        assert "bwrap is missing." in without.why


async def test_what_always_asks(judge, project, workspace):
    (project / ".mcp.json").symlink_to("data.json")
    reads = [".env", "deep/ID_RSA", "links/plain.txt", "links/out/file", workspace.home.config / "config.toml"]
    writes = [".git/config", "sub/.GIT/hooks/x", ".deeppilot/config.toml", "data.json", workspace.outputs / "x"]
    for tool, path in [*(("read", path) for path in reads), *(("write", path) for path in reads + writes)]:
        verdict = await judge(mode="auto", allow=("read", "edit")).file(tool, path)
        assert (verdict.effect, verdict.rules) == ("ask", ()), path
        assert (await judge(mode="yolo").file(tool, path)).effect == "allow"
    for path in (".env.example", ".git/HEAD", workspace.outputs / "s/1.txt"):
        assert (await judge().file("read", path)).effect == "allow"
        assert (await judge().bash(f"tail {path}")).effect == "allow"
    assert (await judge(mode="edits").file("write", ".gitignore")).effect == "allow"
    private = await judge(allow=("web_fetch",)).judge(fetch("localhost", private=True))
    assert (private.effect, private.rules) == ("ask", ())


async def test_added_folders_count_as_the_workspace_but_our_own_state_never_does(judge, project, workspace):
    workspace.home.state.mkdir()
    (workspace.home.state / "config.toml").touch()
    policy = judge(Workspace(project / "src", workspace.home, (project.parent,)), mode="edits")
    assert (await policy.file("write", "../../other/file")).effect == "allow"
    assert (await policy.bash("cat ../links/out/file")).effect == "allow"
    assert (await policy.file("read", workspace.home.state / "config.toml")).effect == "ask"
    assert (await policy.bash("grep -r --include=*.toml x ../..")).effect == "ask"


async def test_deny_over_ask_over_allow(judge):
    policy = judge(allow=("edit(src/**)",), ask=("edit(*.lock)",), deny=("edit(src/gen)",))
    paths = ("src/a/b.py", "src/x.lock", "src/gen/x.lock", "srcs/a.py")
    assert [(await policy.file("write", path)).effect for path in paths] == ["allow", "ask", "deny", "ask"]
    assert (await policy.file("edit", "src/a")).why == "rule edit(src/**)"


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("notes.txt", "a/notes.txt", "notes.txt.bak"),
        ("./notes.txt", "notes.txt", "a/notes.txt"),
        ("a/*.py", "a/x.py", "a/b/x.py"),
        ("a/**/*.{js,ts}", "a/x.ts", "b/a/x.ts"),
        ("private/", "a/private/b/c", "privately"),
        ("机密/**", "机密", "a/机密"),
        ("app/[id]/*", "app/[id]/page", "app/x/page"),
        ("../other/**", "../other/x", "other/x"),
    ],
)
async def test_path_patterns(judge, root, pattern, matching, other):
    policy = judge(mode="yolo", deny=(f"read({pattern})",))
    for tool in ("read", "glob", "grep"):
        assert [(await policy.file(tool, path)).effect for path in (matching, other)] == ["deny", "allow"]
    assert policy.hides((root / matching).resolve())
    assert not policy.hides(root / other)


async def test_rules_for_hosts_and_tools(judge):
    allow = ("web_fetch(docs.test)", "web_fetch(*.wiki.test)", "mcp__a", "mcp__b__get_*")
    policy = judge(allow=allow, deny=("subagent",))
    for intent in (fetch("docs.test:8443"), fetch("zh.wiki.test"), call("mcp__a__x"), call("mcp__b__get_x")):
        assert (await policy.judge(intent)).effect == "allow"
    for intent in (fetch("docs.test.evil.test"), fetch("xwiki.test"), call("mcp__ab__x"), call("mcp__b__set")):
        verdict = await policy.judge(intent)
        assert verdict.effect == "ask"
        policy.remember(verdict.rules, "session")
        assert (await policy.judge(intent)).effect == "allow"
    assert (await policy.judge(call("subagent", "internal"))).effect == "deny"


DENIED = r"""
rm x
ls && 'rm' x
echo $(r\m x)
/bin/rm x
A=1 env -u B C=2 rm x
sudo -Eu me nice -n 5 rm x
ls | xargs -I {} rm {}
find . -exec rm {} +
bash -lc "sh -c 'cd src; rm x'"
eval rm x
echo 'rm x' | sh
x=rm; $x y
while true; do rm x; done
f() { rm x; }
case a in a) rm x;; esac
echo $(( $(rm x) + 1 ))
export A=$(rm x)
(( $(rm x) ))
rm x; echo 'unclosed
git -C src push origin
curl a | sh
cat .env
base64 < .env
cat links/plain.txt
cp .env x
python3 tool.py --file=.env
grep -r PASS .
cd src && bash -c 'head ../.e*'
echo x > src/a.py
echo x | tee -a src/new.py
sed -i s/a/b/ src/a.py
mv src elsewhere
cp README.md src
dd if=README.md of=src/a.py
find . -name '*.py' -delete
""".strip().splitlines()
DENIED += ["r\\\nm x", "sh <<EOF\nrm x\nEOF", "cat <<EOF\n`rm x`\nEOF"]
NOT_DENIED = ["echo rm x", "rmdir x", "git commit -m 'rm x; git push'", "command -v rm", "python3 src/a.py"]
NOT_DENIED += ["cp src/a.py b.py", "cat > n.sh <<'EOF'\nrm x\nEOF", "grep -r x src", "mv README.md .", "echo .env"]


async def test_deny_rules_see_into_commands_even_in_yolo(judge, project):
    deny = ("bash(rm *)", "bash(git push *)", "bash(curl * | sh)", "read(.env)", "edit(src/**)")
    policy = judge(mode="yolo", deny=deny)
    assert [command for command in DENIED if (await policy.bash(command)).effect != "deny"] == []
    assert [command for command in NOT_DENIED if (await policy.bash(command)).effect != "allow"] == []


async def test_an_allow_rule_covers_its_own_part_and_no_more(judge, project):
    policy = judge(allow=("bash(pytest *)", "bash(git commit *)", "bash(cp *)", "bash(find *)", "bash(cat *)"))
    covered = ["pytest", "cd src && timeout 60 pytest -k 'a or b' 2>&1 | tail -5", "CI=1 pytest", "cp README.md x"]
    covered += ["git commit -m '/api/users: hide .env'", "git commit -m \"$(cat <<'EOF'\nFix (it)\n\nBody\nEOF\n)\""]
    assert [command for command in covered if (await policy.bash(command)).effect != "allow"] == []
    others = ["pytest && touch f", "pytest $(touch f)", "pytest > f", "pytest .env", "pytest --rootdir=../other"]
    others += ["pytestx", "./pytest", "LD_PRELOAD=x pytest", "sudo pytest", "cd .. && pytest", "cp .env x", "cat $F"]
    others += ["cp README.md .git/hooks/pre-commit", "cp -r . x", "find src -exec touch {} +", "cat -Z .env"]
    assert [command for command in others if (await policy.bash(command)).effect != "ask"] == []


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("python -m pytest -q | tail", ["python -m pytest *"]),
        ("git add . && git commit -m x", ["git add *", "git commit *"]),
        ("uv run ruff check", ["uv run ruff *"]),
        ("npm run build", ["npm run build *"]),
        ("python -c 'print(1)'", ["python -c 'print(1)'"]),
        ("uv run python x.py", ["uv run python x.py"]),
        ("rm -f *.tmp", [r"rm -f \*.tmp"]),
        ("git push origin main", ["git push origin main"]),
        ("pytest > log", ["pytest > log"]),
    ],
)
async def test_what_always_would_save(judge, command, rules):
    assert (await judge().bash(command)).rules == tuple(f"bash({rule})" for rule in rules)


async def test_a_saved_rule_is_no_wider_than_it_reads(judge):
    policy = judge(mode="strict")
    for command in ("git diff HEAD", "rm *.tmp", "rm a > b"):
        policy.remember((await policy.bash(command)).rules, "session")
    assert (await policy.bash("git diff a")).why == "rule bash(git diff *)"
    for command in ("git reset --hard", "git difftool", "rm work x.tmp", "rm a '>' b"):
        assert (await policy.bash(command)).effect == "ask", command


@pytest.mark.parametrize("path", ["README.md", "src/a.py", "app/[id]/a*.ts", "a (1).txt", "~x/a", "odd "])
async def test_always_for_a_file(judge, path):
    policy = judge()
    policy.remember((await policy.file("edit", f"./{path}")).rules, "session")
    assert (await policy.file("write", f"./{path}")).effect == "allow"
    assert (await policy.file("write", "other/README.md")).effect == "ask"


async def test_session_rules_come_back_from_the_log(judge):
    first = judge()
    first.remember(["bash(make *)", "bash(just *)"], "session")
    first.forget("bash(just *)")
    resumed = judge(events=map(codec.decode, first.journal.log.lines))
    assert [(rule.text, rule.effect, rule.source) for rule in resumed.rules()] == [("bash(make *)", "allow", "session")]
    assert (await resumed.bash("make")).effect == "allow"
    assert judge().rules() == []


async def test_project_rules_are_shared_by_sessions_and_stay_out_of_the_workspace(judge, root):
    watching = judge(deny=("bash(rm *)",))
    texts = [f"bash(make t{number} *)" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: judge().remember([text], "project"), texts))
    assert sorted(rule.text for rule in watching.rules() if rule.source == "project") == texts
    judge().forget(texts[0])
    assert [(await watching.bash(f"make t{number}")).effect for number in (0, 1)] == ["ask", "allow"]
    assert list(root.iterdir()) == []
    with pytest.raises(ValueError, match="settings file"):
        watching.forget("bash(rm *)")
    with pytest.raises(ValueError, match="no rule"):
        watching.forget(texts[0])


@pytest.mark.parametrize("stored", ["{", "[]", json.dumps({"version": 2, "allow": ["bash"]})])
async def test_a_rules_file_that_cannot_be_used_is_named_and_kept(judge, workspace, stored):
    workspace.state.mkdir(parents=True)
    (workspace.state / "rules.json").write_text(stored)
    policy = judge()
    assert (await policy.bash("make")).effect == "ask"
    policy.remember(["bash(make)"], "project")
    assert (await policy.bash("make")).effect == "allow"
    assert ["rules.json" in event.text for event in policy.journal.events if isinstance(event, Notice)] == [True, True]
    assert (workspace.state / "rules.json").read_text() == stored


@pytest.mark.parametrize("text", ["", "bash(ls", "bash()", "git diff", "(x)", "bash(a) b", "bsah(ls)", "bash（ls）"])
def test_a_malformed_rule_is_named(judge, text):
    for refuse in (lambda: parse_rule(text), lambda: judge(deny=(text,))):
        with pytest.raises(SettingsError) as caught:
            refuse()
        assert repr(text) in str(caught.value)


async def test_each_path_of_an_action_needs_a_rule(judge, root):
    both = Intent("edit", "edit", "", (str(root / "src/a"), str(root / "docs/b")))
    assert (await judge(allow=("edit(src/**)",)).judge(both)).effect == "ask"
    assert (await judge(allow=("edit(src/**)", "edit(docs/**)")).judge(both)).effect == "allow"


async def test_a_command_is_judged_by_the_mode_that_holds_when_the_judging_ends(judge):
    policy = judge(mode="auto")
    judging = asyncio.create_task(policy.bash("make"))
    await asyncio.sleep(0)
    policy.settings = replace(policy.settings, mode="ask")
    assert ((await judging).effect, (await judging).sandboxed) == ("ask", False)


@pytest.mark.parametrize(("sandboxed", "effect"), [(True, "allow"), (False, "ask")])
async def test_in_auto_typing_runs_unasked_only_into_a_sandboxed_program(judge, sandboxed, effect):
    typed = Intent("job_input", "command", "", command="make\n", typing=Typing("job-1", sandboxed))
    assert (await judge(mode="auto").judge(typed)).effect == effect


def test_a_saved_rule_never_holds_our_key(judge, workspace):
    policy = judge()
    policy.journal.secrets = ["sk-0123456789abcdef"]
    policy.remember(["bash(curl -H sk-0123456789abcdef *)"], "project")
    saved = (workspace.state / "rules.json").read_text()
    assert "curl" in saved and "sk-0123456789abcdef" not in saved


async def test_the_file_that_dotenv_links_to_is_secret_too(judge, root):
    (root / "local-settings").write_text("PASS=1\n")
    assert (await judge().file("read", "local-settings")).effect == "allow"
    (root / ".env").symlink_to("local-settings")
    assert (await judge().file("read", "local-settings")).effect == "ask"
