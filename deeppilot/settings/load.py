"""Settings from their layers. Strongest first: options, environment, `.env`, the workspace's file, the user's."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deeppilot.core.phrases import Phrase
from deeppilot.settings import trust
from deeppilot.settings.api_keys import Keys
from deeppilot.settings.files import SETTING_VARIABLES, read_config, read_dotenv, read_small
from deeppilot.settings.inventory import Item, ItemKind, unused
from deeppilot.settings.other_agents.claude_settings import check_user_settings, read_claude_settings
from deeppilot.settings.other_agents.mcp_json import read_mcp_json
from deeppilot.settings.other_agents.translation import Translation
from deeppilot.settings.places import Home, write_private
from deeppilot.settings.schema import Settings, SettingsError
from deeppilot.settings.trust import SERVER_SETTINGS, UntrustedSetting
from deeppilot.settings.validate import InvalidSettingError, validate

Table = dict[str, Any]

_WORKSPACE_FILE = ".deeppilot/config.toml"
_USER_FILE = "config.toml"


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    keys: Keys
    root: Path
    options: frozenset[str]
    """The settings given as options, which win even over what a resumed session remembers."""
    withheld: tuple[UntrustedSetting, ...] = ()
    """The repository's settings that are not in force, since it is not trusted."""
    blocked: bool = False
    """One of them names the server, and going on would send the user's code to another one."""
    origins: Mapping[str, tuple[Phrase, ...]] = field(default_factory=dict)
    """For each setting that is not at its default, the layer that set it. A list or a table may have several."""
    inventory: tuple[Item, ...] = ()
    """The rules, hooks and MCP servers of all the files, and whatever in other agents' files is not in use."""
    switched_off: Mapping[tuple[ItemKind, str], str] = field(default_factory=dict)
    """The skills, subagents and MCP servers that a file forbids by name, with that file."""

    @property
    def warning(self) -> str:
        if not self.withheld:
            return ""
        settings = [Phrase("settings.setting_in_file", name=one.name, file=one.file) for one in self.withheld]
        return Phrase("settings.untrusted_server" if self.blocked else "settings.untrusted", settings=settings)


@dataclass(frozen=True)
class _Layer:
    origin: Phrase
    table: Table


def load(root: Path, home: Home, options: Table, trusted: bool = False, unread: Collection[str] = ()) -> Configuration:
    """`unread` names files of the workspace that count as absent."""
    options, environment = _options(options), _named(os.environ)
    user, dotenv = read_config(home.config / _USER_FILE), read_dotenv(root / ".env")
    own_files = {
        _WORKSPACE_FILE: {} if _WORKSPACE_FILE in unread else _read_workspace_file(root, home),
        ".env": _named(dotenv),
    }
    translations = [Translation(".mcp.json") if ".mcp.json" in unread else read_mcp_json(root)]

    def withhold(files: dict[str, Table]) -> tuple[UntrustedSetting, ...]:
        """Takes out of the tables what needs trust and does not have it."""
        needing = () if trusted else trust.needing_trust(files, Settings(**user))
        withheld = trust.not_yet_trusted(home.approvals(root, "trust.json"), needing) if needing else ()
        for setting in withheld:
            del files[setting.file][setting.name]
        return withheld

    withheld = withhold({one.file: one.settings for one in translations} | own_files)
    if (user | own_files[_WORKSPACE_FILE] | options).get("other_agents", True):
        claude = read_claude_settings(root, unread)
        withheld += withhold({one.file: one.settings for one in claude})
        translations += claude

    files = [
        _Layer(Phrase("settings.from_user_file"), user),
        *(_Layer(Phrase("settings.from_workspace_file", file=one.file), one.settings) for one in translations),
        _Layer(Phrase("settings.from_workspace_file", file=_WORKSPACE_FILE), own_files[_WORKSPACE_FILE]),
        _Layer(Phrase("settings.from_dotenv"), own_files[".env"]),
    ]
    given = [_Layer(Phrase("settings.from_environment"), environment), _Layer(Phrase("settings.from_option"), options)]
    switched_off = {named: one.file for one in translations for named in one.switched_off}
    _drop_servers(translations[0], switched_off)
    settings, origins = _merge(files, given)

    inventory = [*_own_items(str(home.config / _USER_FILE), user), *_own_items(_WORKSPACE_FILE, files[-2].table)]
    inventory += _translated_items(translations, withheld)
    if settings.other_agents:
        inventory += check_user_settings(root, settings)
    keys = Keys(home, dotenv, root / ".env")
    keys.variables.update(profile.api_key_env for profile in settings.profiles.values() if profile.api_key_env)
    return Configuration(
        settings,
        keys,
        root,
        options=frozenset(options),
        withheld=withheld,
        blocked=_blocks(withheld, environment | options),
        origins=origins,
        inventory=tuple(inventory),
        switched_off=switched_off,
    )


def save_user_settings(home: Home, changes: Table) -> None:
    """Changes the user's `config.toml`, keeping its comments. None removes a setting."""
    import tomlkit

    path = home.config / _USER_FILE
    read_config(path)  # A file that the user has broken since we started is named, and left as it is.
    document = tomlkit.parse(read_small(path))
    for name, value in changes.items():
        written = next((written for written in document if written.replace("-", "_") == name), name)
        if value is None:
            document.pop(written, None)
        else:
            document[written] = value
    write_private(path, tomlkit.dumps(document), durable=True)


def _options(options: Table) -> Table:
    try:
        checked = validate({name: value for name, value in options.items() if value is not None})
    except InvalidSettingError as error:
        raise SettingsError(Phrase("settings.bad_option", problem=str(error))) from None
    if options.get("base_url") is not None and "base_url" not in checked:
        # Most likely `--base-url "$UNSET"`, which does not mean the default server.
        raise SettingsError(Phrase("settings.empty_base_url"))
    return checked


def _blocks(withheld: tuple[UntrustedSetting, ...], given: Table) -> bool:
    """Whether a withheld setting names a server, and the user has not chosen another for this run."""
    names = {setting.name for setting in withheld}
    chosen = "base_url" in given or "local" in given or ("profile" in given and "profiles" not in names)
    return not chosen and not names.isdisjoint(SERVER_SETTINGS)


def _named(variables: Mapping[str, str]) -> Table:
    table: Table = {}
    for variable, name in SETTING_VARIABLES.items():
        try:
            table |= validate({name: value}) if (value := variables.get(variable, "").strip()) else {}
        except InvalidSettingError as error:
            raise SettingsError(Phrase("settings.bad_variable", variable=variable, problem=str(error))) from None
    return table


def _read_workspace_file(root: Path, home: Home) -> Table:
    # With DEEPPILOT_HOME=~/.deeppilot it is the user's own file in the home folder, whose hooks must not run twice.
    if os.path.realpath(root / _WORKSPACE_FILE) == os.path.realpath(home.config / _USER_FILE):
        return {}
    return read_config(root / _WORKSPACE_FILE)


def _merge(files: list[_Layer], given: list[_Layer]) -> tuple[Settings, dict[str, tuple[Phrase, ...]]]:
    """Lists add up and tables merge, so that no layer can drop another's deny rules."""
    merged: Table = {}
    origins: dict[str, tuple[Phrase, ...]] = {}
    for layer in (*files, *given):
        table = layer.table
        if "profile" in table:
            # A profile outranks a weaker layer's server. Only a preset's usual address yields to the environment.
            profile = (merged.get("profiles", {}) | table.get("profiles", {})).get(table["profile"])
            for name in ("base_url", "model", "api"):
                if getattr(profile, name, "") or not any(name in one.table for one in given):
                    merged.pop(name, None)
        if "profile" in table or "base_url" in table:
            merged.pop("local", None)
        for name, value in table.items():
            if not isinstance(value, tuple | dict):
                merged[name], origins[name] = value, (layer.origin,)
                continue
            merged[name] = merged.get(name, ()) + value if isinstance(value, tuple) else merged.get(name, {}) | value
            if value:
                origins[name] = (*origins.get(name, ()), layer.origin)
    return Settings(**merged), {name: layers for name, layers in origins.items() if name in merged}


def _drop_servers(mcp_json: Translation, switched_off: Mapping[tuple[ItemKind, str], str]) -> None:
    for place, (_, item) in enumerate(mcp_json.items):
        if file := switched_off.get((item.kind, item.name)):
            mcp_json.settings.get("mcp_servers", {}).pop(item.name, None)
            mcp_json.items[place] = (
                "",
                unused(item.kind, item.name, item.file, Phrase("setup.switched_off", file=file)),
            )


def _own_items(file: str, table: Table) -> list[Item]:
    items = [Item("rule", f"{name} {rule}", file) for name in ("deny", "ask", "allow") for rule in table.get(name, ())]
    items += [Item("hook", f"{hook.event} {hook.command}", file) for hook in table.get("hooks", ())]
    return items + [Item("mcp_server", name, file) for name in table.get("mcp_servers", ())]


def _translated_items(translations: Sequence[Translation], withheld: Sequence[UntrustedSetting]) -> list[Item]:
    untrusted = {(setting.file, setting.name) for setting in withheld}
    return [
        unused(item.kind, item.name, item.file, Phrase("setup.untrusted")) if (one.file, setting) in untrusted else item
        for one in translations
        for setting, item in one.items
    ]
