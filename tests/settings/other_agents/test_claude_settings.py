import hashlib
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deeppilot.frontends.reports.status import inventory_lines
from deeppilot.permissions.rules import parse_rule
from deeppilot.session.launch import Launch
from deeppilot.session.status import inventory_without_session
from deeppilot.settings import trust
from deeppilot.settings.load import load
from deeppilot.settings.other_agents.claude_settings import read_claude_settings
from deeppilot.settings.other_agents.mcp_json import read_mcp_json
from deeppilot.settings.other_agents.rules import translate_rule
from deeppilot.settings.schema import McpServer
from tests.support.events import notices, results
from tests.support.files import save
from tests.support.standin import call

SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"


@pytest.mark.parametrize(
    ("written", "covered", "not_covered"),
    [  # From the table of path patterns in Claude Code's docs.
        ("Read(//Users/alice/secrets/**)", "/Users/alice/secrets/a", "/p/Users/alice/secrets/a"),
        ("Edit(/src/**/*.ts)", "/p/src/a/b.ts", "/src/a/b.ts"),
        ("Edit(/Makefile)", "/p/Makefile", "/p/lib/Makefile"),
        ("Read(./.env)", "/p/.env", "/p/.env2"),
        ("Read(*.env)", "/p/a/b.env", "/p/env"),
        ("NotebookEdit", "/p/a.ipynb", "/p/a.py"),
    ],
)
def test_a_path_means_what_it_means_there(written, covered, not_covered):
    rule = parse_rule(translate_rule(written), "deny")
    assert (rule.matches_path(covered, Path("/p")), rule.matches_path(not_covered, Path("/p"))) == (True, False)


async def test_deny_rules_apply_at_once_and_allow_rules_need_trust(turn, standin, root):
    standin.expected_breaks = 1  # A second session.
    rules = {"deny": ["Bash(rm -rf /:*)", "Read(/private/**)", "Write(/dist/**)"], "allow": ["Bash(touch:*)"]}
    save(root / SHARED, {"permissions": rules})
    save(root / "private/a", "x")
    work = [
        call("bash", command="touch made"),
        call("read", file_path="private/a"),
        call("write", file_path="dist/a", content="x"),
        call("write", file_path="a", content="x"),
    ]
    standin.script(*work, "done", *work, "done")
    seen = await turn(mode="edits")
    assert results(seen) == ["denied", "denied", "denied", "ok"] and f"allow in {SHARED}" in notices(seen)
    assert results(await turn(mode="edits", trust=True))[:3] == ["ok", "denied", "denied"]


async def test_one_setting_turns_it_all_off_but_an_untrusted_repository_cannot(turn, standin, root, workspace):
    save(root / LOCAL, {"permissions": {"deny": ["Glob"]}})
    save(root / "CLAUDE.md", "RULE")
    save(root / ".claude/skills/a/SKILL.md", "---\ndescription: RULE\n---\nBody")
    standin.script(call("glob", pattern="*.py"), "done")
    assert results(await turn(other_agents=False)) == ["ok"] and "RULE" not in str(standin.last)
    save(root / ".deeppilot/config.toml", "other_agents = false")
    assert load(root, workspace.home, {}).settings.deny == ("glob",)
    assert load(root, workspace.home, {}, trusted=True).settings.deny == ()


async def test_what_cannot_be_honoured_is_a_warning_at_every_start(turn, standin, root):
    prompt_hook = [{"hooks": [{"type": "prompt", "prompt": "Is it safe?"}]}]
    permissions = {"defaultMode": "bypassPermissions", "deny": ["Bash(", "WebSearch(cats)", "PowerShell"]}
    hooks = {"PreToolUse": prompt_hook, "Notification": [{"hooks": [{"command": "say done"}]}]}
    save(root / SHARED, {"permissions": permissions, "env": {"A": "1"}, "hooks": hooks, "statusLine": {"a": 1}})
    save(root / LOCAL, '{"permissions": ')
    standin.script(call("bash", command="touch $A"), "one", "two")
    first, second = await turn(trust=True), await turn(trust=True, resume=True)
    assert results(first) == ["denied"]
    for said in (notices(first), notices(second)):
        for named in ("defaultMode", "env", "deny Bash(", "WebSearch(cats)", "PreToolUse prompt", "not valid JSON"):
            assert named in said
        assert not any(harmless in said for harmless in ("PowerShell", "Notification", "statusLine"))


def test_the_users_own_guards_for_claude_are_named_until_they_are_copied(root, workspace, configure):
    save(Path.home() / SHARED, {"permissions": {"deny": ["Bash(git push *)"]}})
    [item] = load(root, workspace.home, {}).inventory
    assert item.warns and "deny bash(git push *)" in item.remark
    configure('deny = ["bash(git push *)"]')
    assert not any(item.warns for item in load(root, workspace.home, {}).inventory)


def test_trust_from_the_first_release_holds_for_what_it_covered_and_no_more(root, workspace):
    save(root / ".mcp.json", {"mcpServers": {"a": {"command": "make", "cwd": "tools"}}})
    save(root / LOCAL, {"permissions": {"allow": ["Bash"]}})
    digest = hashlib.sha256(b'.mcp.json: mcp_servers = {"a": {"command": "make"}}').hexdigest()
    save(workspace.state / "trust.json", {"version": 1, "wishes": digest, "trusted": True})
    loaded = load(root, workspace.home, {})
    assert (list(loaded.settings.mcp_servers), loaded.settings.allow) == (["a"], ())
    assert trust.recall(workspace.state, loaded.withheld) is None
    trust.remember(workspace.state, loaded.withheld, True)
    assert not load(root, workspace.home, {}).withheld
    save(root / LOCAL, {"permissions": {"allow": ["Bash", "Edit"]}})
    assert [setting.file for setting in load(root, workspace.home, {}).withheld] == [LOCAL]


def test_mcp_json_is_read_as_people_write_it(root, workspace):
    text = """{ // ours
      "mcpServers": {
        "a": {"command": "x", "args": ["--port", 80, "a//b,]",], "env": {"ON": true}, "cwd": "sub", "timeout": 5},
        /* "old": {"command": "y"}, */
        "b": {"type": "sse", "url": "https://example.com/sse"},
        "socket": {"type": "ws", "url": "wss://example.com"}, "empty": {}, "wrong": {"command": "x", "env": []},
        "off": {"command": "x"},
      },
    }"""
    (root / ".mcp.json").write_text(text, "utf-16", newline="\r\n")
    save(root / LOCAL, {"disabledMcpjsonServers": ["off"]})
    loaded = load(root, workspace.home, {}, trusted=True)
    assert loaded.settings.mcp_servers == {
        "a": McpServer(command="x", args=("--port", "80", "a//b,]"), env={"ON": "true"}, cwd="sub"),
        "b": McpServer(url="https://example.com/sse", transport="sse"),
    }
    assert [item.name for item in loaded.inventory if item.warns] == ["socket", "empty", "wrong"]


_NAMES = "permissions allow deny ask hooks PreToolUse SessionStart matcher type command args if timeout mcpServers url"
_LEAVES = st.sampled_from(
    [None, True, 0, -1, 1e99, "", "(", "\0", "*", "Bash", "Read( )", "Edit(/)", "mcp__a.b", "sse"]
)
_KEYS = st.sampled_from([*_NAMES.split(), "oauth", "env", "additionalDirectories", "disabledMcpjsonServers"])
_VALUES = st.recursive(_LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner), max_leaves=8)


def test_no_file_stops_a_run(root):
    @settings(max_examples=100)
    @given(_VALUES, st.dictionaries(_KEYS, _VALUES, max_size=4))
    def check(value, table):
        hooks = {"PreToolUse": [{"matcher": value, "hooks": [{"command": "x"} | table]}], "Stop": value}
        save(root / SHARED, json.dumps({"permissions": {"deny": value} | table, "hooks": hooks}))
        save(root / LOCAL, json.dumps(table))
        save(root / ".mcp.json", json.dumps({"mcpServers": {"a": {"url": "x"} | table, "b": value}}))
        read_mcp_json(root)
        for translation in read_claude_settings(root):
            assert all(parse_rule(text).tool for text in translation.settings.get("deny", ()))

    check()


def test_each_setting_knows_where_it_came_from(root, workspace, configure, monkeypatch):
    configure('deny = ["web_search"]\ntheme = "light"\nmax_steps = 9')
    save(root / SHARED, {"permissions": {"deny": ["WebFetch"]}})
    save(root / ".deeppilot/config.toml", "max_steps = 5")
    save(root / ".env", "DEEPPILOT_MODEL=m")
    assert load(root, workspace.home, {"effort": "low"}).origins == {
        "deny": ("your config.toml", SHARED),
        "theme": ("your config.toml",),
        "max_steps": (".deeppilot/config.toml",),
        "model": (".env",),
        "base_url": ("the environment",),
        "effort": ("an option",),
    }


def test_what_only_other_agents_read_is_named(root):
    state = {"mcpServers": {"mine": {}, "both": {}}, "projects": {str(root): {"mcpServers": {"here": {}}}, "/x": 1}}
    (Path.home() / ".claude.json").write_text(json.dumps(state))
    for name, text in {"AGENTS.md": "@GEMINI.md", "GEMINI.md": "Be brief.", ".cursorrules": "Be kind."}.items():
        (root / name).write_text(text)
    items = inventory_without_session(Launch.at(root, {"mcp_servers": {"both": {"command": "x"}}}))
    assert [item.name or item.file for item in items if not item.in_use] == [".cursorrules", "here", "mine"]


@pytest.mark.parametrize(
    ("written", "forbidden", "is_one"),
    [
        ("Bash(make:*), Read(/keys/**)", ("bash(make *)", "read(./keys/**)"), False),
        ("Bash(make)|WebSearch", ("bash(make)", "web_search"), False),
        ("Bash(echo $(id) | tee (a), b)", ("bash(echo $(id) | tee (a), b)",), True),
        (r"Bash(echo \)|wc\(x)", ("bash(echo )|wc(x)",), True),
    ],
)
def test_rules_joined_in_one_entry_each_forbid_but_allow_nothing(root, written, forbidden, is_one):
    save(root / SHARED, {"permissions": {"deny": [written], "allow": [written]}})
    shared = read_claude_settings(root)[0]
    assert (shared.settings["deny"], "allow" in shared.settings) == (forbidden, is_one)
    assert shared.items[-1][1].in_use == is_one


def test_a_list_of_servers_in_the_wrong_folder_is_named(root):
    save(root / ".claude/.mcp.json", {"mcpServers": {"a": {"command": "true"}}})
    items = inventory_without_session(Launch.at(root, {}, False))
    assert [(item.file, item.in_use) for item in items] == [(".claude/.mcp.json", False)]


def test_one_untrusted_file_is_not_blamed_on_the_repository(root, workspace):
    save(root / ".deeppilot/config.toml", 'check = "make"')
    trust.remember(workspace.home.approvals(root, "trust.json"), load(root, workspace.home, {}).withheld, True)
    save(root / SHARED, {"permissions": {"allow": ["Bash(make)"]}})
    configuration = load(root, workspace.home, {})
    assert configuration.settings.check == "make" and f"allow in {SHARED}" in configuration.warning
    assert "repository is not trusted" not in configuration.warning + configuration.inventory[0].remark


def test_many_allow_rules_do_not_push_a_deny_rule_out_of_the_list(root):
    save(root / SHARED, {"permissions": {"allow": [f"Bash(make t{n})" for n in range(30)], "deny": ["Bash(rm:*)"]}})
    lines = inventory_lines(inventory_without_session(Launch.at(root, {}, True)))
    assert any(line.in_use and "deny Bash(rm:*)" in line.text for line in lines)
