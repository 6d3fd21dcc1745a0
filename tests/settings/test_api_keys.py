"""Which key goes where."""

import stat

import pytest

from deeppilot.settings.api_keys import Keys
from deeppilot.settings.schema import SettingsError
from tests.support.standin import call


@pytest.fixture
def sent(turn, standin, monkeypatch):
    """Takes a turn, and returns the key that the server got."""
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    standin.responder = lambda body: "Done."

    async def sent():
        await turn()
        return standin.headers[-1].get("Authorization", "").removeprefix("Bearer ")

    return sent


async def test_each_source_of_a_key_wins_over_the_weaker_ones(sent, standin, root, workspace, monkeypatch):
    assert await sent() == ""
    Keys(workspace.home, {}).store(standin.url, " stored\n")
    assert await sent() == "stored"
    (root / ".env").write_text("DEEPSEEK_API_KEY=dotenv\n")
    monkeypatch.setenv("DEEPPILOT_API_KEY", "")
    assert await sent() == "dotenv"
    monkeypatch.setenv("DEEPSEEK_API_KEY", "deepseek\r\n")
    assert await sent() == "deepseek"
    monkeypatch.setenv("DEEPPILOT_API_KEY", "ours")
    assert await sent() == "ours"


async def test_a_key_stored_for_another_host_is_not_sent(sent, workspace):
    Keys(workspace.home, {}).store("https://a.example", "sk-other")
    assert await sent() == ""


def test_a_stored_key_is_private_and_bound_to_its_scheme_host_and_port(workspace):
    Keys(workspace.home, {}).store("https://a.example/v1", "sk-a")
    keys = Keys(workspace.home, {})
    assert keys.find("https://A.example:443/beta", ()) == "sk-a"
    for other in ("http://a.example", "https://a.example:444", "https://b.a.example", "https://a.example@b.example"):
        assert keys.find(other, ()) == ""
    assert stat.S_IMODE((workspace.home.config / "keys.json").stat().st_mode) == 0o600


def test_a_key_entered_now_replaces_a_wrong_one_in_the_environment(workspace, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "wrong")
    keys = Keys(workspace.home, {})
    keys.store("https://a.example", "right")
    assert keys.find("https://a.example", ["DEEPSEEK_API_KEY"]) == "right"


@pytest.mark.parametrize("key", ["sk-secret more", "“sk-secret”", "sk-secret\u200b", "${sk-secret}"])
async def test_a_miscopied_key_is_named_and_never_shown(sent, root, workspace, key):
    (root / ".env").write_text(f"A=1\nDEEPSEEK_API_KEY={key}\n")
    with pytest.raises(SettingsError, match=r"\.env, line 2: The key in DEEPSEEK_API_KEY") as raised:
        await sent()
    assert "secret" not in str(raised.value).partition(".env")[2]
    with pytest.raises(SettingsError, match="Copy it again"):
        Keys(workspace.home, {}).store("https://a.example", key)


@pytest.mark.parametrize(("text", "said"), [('{"keys": ', "is damaged"), ('{"version": 2}', "has version 2")])
def test_an_unusable_key_file_is_named_and_not_overwritten(workspace, configure, text, said):
    configure("")
    path = workspace.home.config / "keys.json"
    path.write_text(text)
    with pytest.raises(SettingsError, match=f"keys.json {said}"):
        Keys(workspace.home, {}).store("https://a.example", "sk-a")
    assert path.read_text() == text


async def test_nothing_from_dotenv_reaches_a_command_or_moves_our_folder(turn, standin, root):
    (root / ".env").write_text(f"DEEPPILOT_API_KEY=k\nDEEPPILOT_MODEL=m\nTHEIRS=t\nDEEPPILOT_HOME={root}/state\n")
    standin.script(call("bash", command='echo "[$DEEPPILOT_API_KEY$DEEPPILOT_MODEL$THEIRS]"'), "Done.")
    await turn(mode="yolo")
    assert "[]" in standin.observations[0] and standin.requests[0]["model"] == "m"
    assert [path.name for path in root.iterdir()] == [".env"]


async def test_a_key_stored_for_another_server_is_masked_too(turn, standin, root, workspace):
    Keys(workspace.home, {}).store("https://other.example", "sk-other-0123456789")
    (root / "notes").write_text("sk-other-0123456789\n")
    standin.script(call("read", file_path="notes"), "Done.")
    await turn()
    assert "key hidden" in standin.observations[0] and "sk-other" not in standin.observations[0]
