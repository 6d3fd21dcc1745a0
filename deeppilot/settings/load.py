"""Settings from their layers. Strongest first: options, environment, `.env`, the workspace's file, the user's."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deeppilot.settings import trust
from deeppilot.settings.files import SETTING_VARIABLES, read_config, read_dotenv, read_mcp_json, read_small
from deeppilot.settings.keys import Keys
from deeppilot.settings.places import Home, write_private
from deeppilot.settings.schema import Settings, SettingsError
from deeppilot.settings.trust import SERVER_SETTINGS, UntrustedSetting
from deeppilot.settings.validate import InvalidSettingError, validate

Table = dict[str, Any]


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    keys: Keys
    options: frozenset[str]
    """The settings given as options, which win even over what a resumed session remembers."""
    withheld: tuple[UntrustedSetting, ...] = ()
    """What the repository's files want, and do not get until it is trusted."""
    blocked: bool = False
    """One of them names the server, and going on would send the user's code to another one."""

    @property
    def warning(self) -> str:
        if not self.withheld:
            return ""
        wanted = ", ".join(f"{setting.name} in {setting.file}" for setting in self.withheld)
        if self.blocked:
            return f"This repository names its own server, and is not trusted ({wanted}). Pass --trust to accept that."
        return f"This repository is not trusted, so these settings are skipped: {wanted}. Pass --trust to use them."


def load(root: Path, home: Home, options: Table, trusted: bool = False) -> Configuration:
    options, environment = _options(options), _named(os.environ)
    users_file, repositorys_file = home.config / "config.toml", root / ".deeppilot/config.toml"
    user, dotenv = read_config(users_file), read_dotenv(root / ".env")
    # With DEEPPILOT_HOME=~/.deeppilot the two are one file in the home folder, and its hooks must not run twice.
    same = os.path.realpath(users_file) == os.path.realpath(repositorys_file)
    repository = {
        ".mcp.json": read_mcp_json(root / ".mcp.json"),
        ".deeppilot/config.toml": {} if same else read_config(repositorys_file),
        ".env": _named(dotenv),
    }
    untrusted = trust.needing_trust(repository, Settings(**user))
    withheld = () if trusted or not untrusted or trust.recall(home.project(root), untrusted) else untrusted
    for setting in withheld:
        del repository[setting.file][setting.name]
    settings = _merge([user, *repository.values()], [environment, options])
    keys = Keys(home, dotenv, root / ".env")
    keys.variables.update(profile.api_key_env for profile in settings.profiles.values() if profile.api_key_env)
    return Configuration(settings, keys, frozenset(options), withheld, _blocks(withheld, environment | options))


def save_user_settings(home: Home, changes: Table) -> None:
    """Changes the user's `config.toml`, keeping its comments. None removes a setting."""
    import tomlkit

    path = home.config / "config.toml"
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
        raise SettingsError(f"The option {error}") from None
    if options.get("base_url") is not None and "base_url" not in checked:
        # Most likely `--base-url "$UNSET"`, which does not mean the default server.
        raise SettingsError("The option base_url is empty. Give an address, or leave the option out.")
    return checked


def _blocks(withheld: tuple[UntrustedSetting, ...], given: Table) -> bool:
    """Whether a withheld setting names a server, and the user has not chosen another for this run."""
    names = {setting.name for setting in withheld}
    chosen = "base_url" in given or "local" in given or ("profile" in given and "profiles" not in names)
    return not chosen and not names.isdisjoint(SERVER_SETTINGS)


def _named(variables: Mapping[str, str]) -> Table:
    return {
        name: value for variable, name in SETTING_VARIABLES.items() if (value := variables.get(variable, "").strip())
    }


def _merge(files: list[Table], given: list[Table]) -> Settings:
    """Lists add up and tables merge, so that no layer can drop another's deny rules."""
    merged: Table = {}
    for table in (*files, *given):
        if "profile" in table:
            # A profile outranks a weaker layer's server. Only a preset's usual address yields to the environment.
            profile = (merged.get("profiles", {}) | table.get("profiles", {})).get(table["profile"])
            for name in ("base_url", "model"):
                if getattr(profile, name, "") or not any(name in layer for layer in given):
                    merged.pop(name, None)
        if "profile" in table or "base_url" in table:
            merged.pop("local", None)
        for name, value in table.items():
            if isinstance(value, tuple):
                merged[name] = merged.get(name, ()) + value
            else:
                merged[name] = merged.get(name, {}) | value if isinstance(value, dict) else value
    return Settings(**merged)
