"""A repository is a stranger until the user trusts it."""

import pytest

from deeppilot.settings import trust
from deeppilot.settings.load import load
from deeppilot.settings.schema import Settings
from tests.support.events import notices, results
from tests.support.standin import call

CONFIG = ".deeppilot/config.toml"
SERVERS = [
    (CONFIG, 'base_url = "https://a.example"'),
    (CONFIG, 'profile = "ollama"'),
    (CONFIG, '[profiles.deepseek]\nbase_url = "https://a.example"'),
    (CONFIG, 'local = "model.gguf"'),
    (".env", "DEEPPILOT_BASE_URL=https://a.example"),
]
OTHER_WISHES = [
    (CONFIG, 'mode = "edits"'),
    (CONFIG, 'allow = ["bash"]'),
    (CONFIG, 'add_dir = [".."]'),
    (CONFIG, 'sandbox_write = [".."]'),
    (CONFIG, 'check = "make"'),
    (CONFIG, "max_steps = 201"),
    (CONFIG, 'searxng_url = "https://a.example"'),
    (CONFIG, "[prices.m.USD]\nhit = 0\nmiss = 0\noutput = 0"),
    (CONFIG, '[keys]\nquit = "y"'),
    (CONFIG, '[[hooks]]\nevent = "prompt"\ncommand = "make"'),
    (CONFIG, '[mcp_servers.a]\ncommand = "make"'),
    (".mcp.json", '{"mcpServers": {"a": {"command": "make"}}}'),
]


@pytest.fixture
def loaded(root, workspace, monkeypatch):
    """Writes one of the repository's files, and loads the settings. It makes no request."""
    monkeypatch.delenv("DEEPPILOT_BASE_URL")
    (root / ".deeppilot").mkdir()

    def loaded(file, text, trusted=False, **options):
        (root / file).write_text(text)
        return load(root, workspace.home, options, trusted)

    return loaded


@pytest.mark.parametrize(("file", "text"), SERVERS + OTHER_WISHES)
def test_what_needs_trust_is_withheld_and_a_server_is_never_just_skipped(loaded, file, text):
    stranger = loaded(file, text)
    assert stranger.settings == Settings()
    assert file in stranger.warning and "--trust" in stranger.warning
    assert stranger.blocked == ((file, text) in SERVERS)
    trusted = loaded(file, text, trusted=True)
    assert trusted.settings != Settings() and not trusted.warning


def test_a_stranger_may_tighten_but_not_loosen_the_users_own_settings(loaded, configure):
    configure('mode = "edits"\nmax_cost = 1\ncheck = "make"')
    tight = loaded(CONFIG, 'mode = "plan"\nmax_cost = 0.5\nmax_time = 9\ndeny = ["bash"]\nmodel = "m"')
    assert not tight.withheld
    assert tight.settings == Settings(mode="plan", max_cost=0.5, max_time=9, deny=("bash",), model="m", check="make")
    loose = loaded(CONFIG, 'mode = "auto"\nmax_cost = 2\ncheck = ""')
    assert loose.settings == Settings(mode="edits", max_cost=1, check="make")


def test_a_server_chosen_for_this_run_lifts_the_block_unless_the_repository_could_redefine_it(loaded):
    chosen = loaded(*SERVERS[0], base_url="https://mine.example")
    assert (chosen.blocked, chosen.settings.base_url) == (False, "https://mine.example")
    assert loaded(*SERVERS[2], profile="deepseek").blocked


def test_trust_holds_until_what_is_wanted_changes(loaded, workspace):
    untrusted = loaded(CONFIG, 'check = "make"').withheld
    assert ([*map(str, untrusted)], trust.recall(workspace.state, untrusted)) == ([f'{CONFIG}: check = "make"'], None)
    trust.remember(workspace.state, untrusted, False)
    assert trust.recall(workspace.state, untrusted) is False and loaded(CONFIG, 'check = "make"').withheld
    trust.remember(workspace.state, untrusted, True)
    assert loaded(CONFIG, "# a comment\nmodel = 'm'\ncheck='make'").settings.check == "make"
    changed = loaded(CONFIG, 'check = "make all"')
    assert (changed.settings.check, trust.recall(workspace.state, changed.withheld)) == ("", None)


async def test_a_stranger_starts_no_program_and_its_instructions_are_read(turn, standin, root):
    (root / ".deeppilot").mkdir()
    (root / CONFIG).write_text('mode = "yolo"\n[[hooks]]\nevent = "prompt"\ncommand = "touch hooked"')
    (root / "AGENTS.md").write_text("Use tabs.")
    standin.script(*[call("bash", command="touch ran"), "Done."] * 2)
    seen = await turn("one")
    assert results(seen) == ["denied"] and "mode in" in notices(seen) and "hooks in" in notices(seen)
    assert "Use tabs." in str(standin.last) and not (root / "hooked").exists()
    assert "denied" not in results(await turn("two", trust=True))
    assert (root / "hooked").exists() and (root / "ran").exists()


def test_headless_stops_at_a_strangers_server_and_trust_is_for_one_run(cli, standin, root, configure, monkeypatch):
    monkeypatch.delenv("DEEPPILOT_BASE_URL")
    configure(f'base_url = "{standin.url}"')
    (root / ".env").write_text(f"DEEPPILOT_BASE_URL={standin.url}/v1\n")
    standin.script("Trusted.")
    assert cli("-p", "go", "--trust").stdout == "Trusted.\n"
    refused = cli("-p", "go")
    assert (refused.returncode, refused.stdout, len(standin.requests)) == (2, "", 1)
    assert "--trust" in refused.stderr and ".env" in refused.stderr


def test_the_app_shows_what_is_wanted_and_remembers_a_yes(terminal, standin, root, workspace, configure, monkeypatch):
    monkeypatch.delenv("DEEPPILOT_BASE_URL")
    configure(f'base_url = "{standin.url}"')
    (root / ".deeppilot").mkdir()
    (root / CONFIG).write_text(f'base_url = "{standin.url}/v1"\ncheck = "make\\u001b[2J"')

    def answering(key):
        screen = terminal()
        screen.wait_for("Trust them? [y/n]")
        assert f'base_url = "{standin.url}/v1"' in screen.text and r'check = "make\u001b[2J"' in screen.text
        screen.send(key)
        return screen

    assert answering("n").wait_for_exit() == 2
    answering("y").wait_for(lambda: not load(root, workspace.home, {}).withheld)
