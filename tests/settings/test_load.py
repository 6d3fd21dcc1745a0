"""The layers of settings, and their files as people really save them. Nothing here makes a request."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from deeppilot.settings.files import KEY_VARIABLES, SETTING_VARIABLES, read_dotenv
from deeppilot.settings.load import load, save_user_settings
from deeppilot.settings.schema import Settings, SettingsError

PROJECT = Path(__file__).parents[2]
SAVED_AS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "GBK": lambda text: text.encode("gbk"),
    "Ctrl+Z": lambda text: text.encode() + b"\x1a",
}


@pytest.fixture
def settings(root, workspace, monkeypatch):
    monkeypatch.delenv("DEEPPILOT_BASE_URL")
    (root / ".deeppilot").mkdir()
    return lambda **options: load(root, workspace.home, options, trusted=True).settings


def test_each_layer_wins_over_the_weaker_ones(settings, root, configure, monkeypatch):
    assert settings() == Settings()
    configure('model = "user"\nmax_steps = 7')
    assert settings().model == "user"
    (root / ".deeppilot/config.toml").write_text('model = "workspace"')
    assert settings().model == "workspace"
    (root / ".env").write_text("DEEPPILOT_MODEL=dotenv")
    assert settings().model == "dotenv"
    monkeypatch.setenv("DEEPPILOT_MODEL", "environment")
    assert settings().model == "environment"
    assert (settings(model="option").model, settings().max_steps) == ("option", 7)


def test_an_empty_variable_is_unset_but_an_empty_address_option_is_wrong(settings, root, configure, monkeypatch):
    configure('model = "user"\nbase_url = "https://user.example"')
    (root / ".env").write_text('DEEPPILOT_MODEL=\nDEEPPILOT_BASE_URL=""')
    monkeypatch.setenv("DEEPPILOT_MODEL", "")
    monkeypatch.setenv("DEEPPILOT_BASE_URL", " ")
    assert (settings().model, settings().base_url) == ("user", "https://user.example")
    with pytest.raises(SettingsError, match="base_url is empty"):
        settings(base_url="")


def test_lists_add_up_and_tables_merge(settings, root, configure):
    configure('deny = ["read(a)"]\n[keys]\none = "f1"\ntwo = "f2"')
    (root / ".deeppilot/config.toml").write_text('deny = "read(b)"\n[keys]\ntwo = "f3"')
    merged = settings(deny=["read(c)"])
    assert (merged.deny, merged.keys) == (("read(a)", "read(b)", "read(c)"), {"one": "f1", "two": "f3"})


def test_a_chosen_profile_replaces_a_weaker_layers_server(settings, configure):
    configure('model = "m"\nbase_url = "https://a.example"\n[profiles.work]\nbase_url = "https://b.example"')
    chosen = settings(profile="work")
    assert (chosen.base_url, chosen.model, chosen.profiles["work"].base_url) == ("", "", "https://b.example")


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_files_read_the_same_however_they_were_saved(settings, root, save):
    (root / ".deeppilot/config.toml").write_bytes(save('# 项目的设置\nmax-steps = 9\ncheck = "echo 测试通过了"\n'))
    (root / ".env").write_bytes(save("DEEPPILOT_MODEL=mine\n# 这是我们使用的模型\n"))
    assert settings() == Settings(max_steps=9, check="echo 测试通过了", model="mine")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\nmax_step = 1", "line 2: max_step is not a setting. Did you mean max_steps?"),
        ('# mode = "ask"\nmode = "fast"', "line 2: mode must be one of strict,"),
        ('max_steps = "5"', "line 1: max_steps must be a whole number"),
        ("max_steps = true", "must be a whole number"),
        ("max_cost = nan", "must be above 0"),
        ("max_steps = 1\nmax-steps = 2", "line 2: max-steps is set twice"),
        ('\n\nmodel = "open', "line 3"),
        ('base_url = "localhost:8080"', "line 1: base_url must be an address"),
        ('[profiles.a]\nmode = "ask"', "line 2: profiles.a.mode is not a setting. A top-level setting goes above"),
        ('[keys]\nbase_url = "https://a.example"', "line 2: keys.base_url is in the wrong table"),
        ('[[hooks]]\nevent = "prompt"\ncommand = "a"\n[[hooks]]\nevent = "prompt"', "line 4: hooks needs command"),
        pytest.param("#" * (2 << 20), "larger than 1 MiB", id="huge"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_cause(settings, workspace, configure, text, said):
    configure(text)
    with pytest.raises(SettingsError) as raised:
        settings()
    assert str(raised.value).startswith(str(workspace.home.config / "config.toml")) and said in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "export DEEPPILOT_MODEL='mine' # why",
        '  DEEPPILOT_MODEL = "mine"  ',
        "not a binding !\nOTHER=1\nDEEPPILOT_MODEL=mine",
        "DEEPPILOT_HOME=/elsewhere\nCOPY=${DEEPPILOT_MODEL}\nDEEPPILOT_MODEL=mine",
    ],
)
def test_only_our_own_variables_are_read_from_dotenv(root, text):
    (root / ".env").write_text(text)
    assert read_dotenv(root / ".env") == {"DEEPPILOT_MODEL": "mine"}


@pytest.mark.parametrize(
    "line",
    [
        "DEEPPILOT_BASE_URL: https://a.example",
        "set DEEPPILOT_BASE_URL=https://a.example",
        '$env:DEEPPILOT_BASE_URL="https://a.example"',
        'DEEPPILOT_BASE_URL="https://a.example',
        "DEEPPILOT_BASE_URL＝https://a.example",
        "DEEPPILOT_BASE_URL=“https://a.example”",
        "DEEPPILOT_BASEURL=https://a.example",
    ],
)
def test_a_server_that_is_misspelt_in_dotenv_is_never_passed_over(settings, root, line):
    (root / ".env").write_text(f"OTHER=1\n\n{line}\n")
    with pytest.raises(SettingsError, match=r"\.env, line 3: DEEPPILOT_BASE"):
        settings()


def test_dotenv_may_be_a_virtual_environment(settings, root):
    (root / ".env").mkdir()
    assert settings() == Settings()


def test_a_workspace_has_the_same_folder_in_any_locale(workspace):
    as_utf8, as_ascii = (Path("/项目".encode().decode(name, "surrogateescape")) for name in ("utf-8", "ascii"))
    assert workspace.home.project(as_utf8) == workspace.home.project(as_ascii) != workspace.home.project(Path("/其他"))


def test_saving_keeps_comments_and_links_and_leaves_a_broken_file_alone(settings, workspace, configure, tmp_path):
    configure("")
    path, dotfile = workspace.home.config / "config.toml", tmp_path / "dotfile"
    dotfile.write_text('# mine\nmax-steps = 3\nmodel = "m"\n\n[keys]\none = "f1"\n')
    path.unlink()
    path.symlink_to(dotfile)
    save_user_settings(workspace.home, {"max_steps": 4, "model": None, "theme": "light"})
    assert settings() == Settings(max_steps=4, theme="light", keys={"one": "f1"})
    assert dotfile.read_text().startswith("# mine\nmax-steps = 4\n")
    configure("broken")
    with pytest.raises(SettingsError, match="not valid TOML"):
        save_user_settings(workspace.home, {"theme": "dark"})
    assert dotfile.read_text() == "broken"


def test_the_manual_lists_every_setting_and_its_examples_load(settings, configure):
    manual = (PROJECT / "docs/settings.md").read_text()
    assert [field.name for field in fields(Settings) if f"`{field.name}`" not in manual] == []
    configure(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert settings() != Settings()


def test_the_example_dotenv_lists_every_variable_and_sets_none():
    example = PROJECT / ".env.example"
    assert all(f"{name}=" in example.read_text() for name in (*KEY_VARIABLES, *SETTING_VARIABLES))
    assert read_dotenv(example) == {}
