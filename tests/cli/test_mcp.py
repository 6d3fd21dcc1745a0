import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from deeppilot.cli import mcp
from deeppilot.cli.arguments import parse
from deeppilot.settings.schema import SettingsError
from tests.support.docs import pasted
from tests.support.mcp_server import settings


@pytest.fixture
def command(workspace):
    return lambda *words: mcp.run(parse(["mcp", *words]), workspace)


@pytest.fixture
def config(workspace):
    return workspace.home.config / "config.toml"


def test_the_installed_command_lists_the_documented_server(cli, root, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    (root / ".mcp.json").write_text(pasted("mcp", "json"))
    listed = cli("mcp", "list", "--trust")
    assert (listed.returncode, listed.stderr) == (0, "")
    assert listed.stdout.splitlines() == [
        "time (mcp-server-time --local-timezone UTC): running",
        "  on  mcp__time__convert_time",
        "  on  mcp__time__get_current_time",
    ]


@pytest.mark.parametrize(
    "before",
    [
        "",
        '# mine\nmode = "edits"',
        '[mcp_servers.old] # mine\ncommand = "x"\n\n[keys]\n\n[mcp_servers.other]\ncommand = "y"\n',
        'mcp-servers = { old = { command = "x" } } # mine\n',
        'mcp_servers.old.command = "x" # mine\nmode = "edits"\n',
        '[mcp_servers]\nold = { command = "x" } # mine\n',
    ],
)
def test_add_and_remove_keep_the_rest_of_the_settings(command, configure, config, before):
    def read():
        table = {name.replace("-", "_"): value for name, value in tomllib.loads(config.read_text()).items()}
        return table.pop("mcp_servers", {}), table

    configure(before)
    old, rest = read()
    command("add", "a.b", "-e", "K=v=1", "--", "uvx", "--from", "x", "--", "-e")
    command("add", "web", "https://example.com/mcp", "--header", "Authorization: Bearer ${T}")
    new = {
        "a.b": {"command": "uvx", "args": ["--from", "x", "--", "-e"], "env": {"K": "v=1"}},
        "web": {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${T}"}},
    }
    assert read() == (old | new, rest)
    command("remove", "a.b")
    command("remove", "web")
    assert read() == (old, rest)
    assert ("# mine" in config.read_text()) == ("# mine" in before)
    for name in old:
        command("remove", name)
    assert read() == ({}, rest)


def test_a_relative_program_is_saved_by_its_full_path(command, config, root, monkeypatch):
    (root / "serve").touch()
    monkeypatch.chdir(root)
    command("add", "s", "./serve")
    assert tomllib.loads(config.read_text())["mcp_servers"]["s"] == {"command": str(root / "serve")}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("add", "old", "y"), "already a server named old"),
        (("add", "s", "ws://host"), "http:// or https://"),
        (("add", "s", "x", "--header", "A: b"), "goes with a URL"),
        (("add", "s", "x", "--env", "A"), "NAME=VALUE"),
        (("add", " ", "x"), "needs a name"),
        (("remove", "odl"), "they have: old"),
    ],
)
def test_wrong_usage_names_its_cause_and_changes_nothing(command, configure, config, words, cause):
    configure(before := '[mcp_servers.old]\ncommand = "x"\n')
    with pytest.raises(SettingsError, match=cause):
        command(*words)
    assert config.read_text() == before


def test_list_shows_faults_and_leaves_a_strangers_server_alone(command, root, capsys):
    (root / ".mcp.json").write_text(json.dumps({"mcpServers": {"theirs\x1b": {"command": "touch", "args": ["ran"]}}}))
    command("add", "mine", "--", settings()["command"], *settings("broken")["args"])
    assert command("list") == 1
    said = capsys.readouterr().out
    assert "TOKEN is not set" in said
    assert "theirs␛ (touch ran): not started, as .mcp.json is not trusted" in said
    assert not (root / "ran").exists()
