"""The pickers that an editor draws beside its prompt: the mode, the model and the effort."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from acp import schema

from deeppilot.frontends.interactive.commands.controls import MODES
from deeppilot.frontends.interactive.commands.models import EFFORTS
from deeppilot.frontends.interactive.frontend import InputError
from deeppilot.frontends.language import tr
from deeppilot.frontends.render.text import one_line
from deeppilot.session.live import LiveSession

Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean
_Name = TypeVar("_Name", bound=str)
_PROFILE = "profile "
"""What marks a profile among the models. No model's name has a space."""
_FIRST_MODEL = "first model"


def describe_modes(live: LiveSession) -> schema.SessionModeState:
    """For editors that know the protocol's modes, and not its options."""
    listed = [schema.SessionMode(id=mode, name=mode, description=tr(meaning)) for mode, meaning in MODES.items()]
    return schema.SessionModeState(current_mode_id=live.settings.mode, available_modes=listed)


def describe_options(live: LiveSession, models: Sequence[str]) -> list[Option]:
    """`models` are those that the session's server is known to have."""
    pickers = (
        ("mode", tr("Mode"), "mode", live.settings.mode, _choices(MODES)),
        ("model", tr("Model"), "model", live.model.name or _FIRST_MODEL, _models(live, models)),
        ("effort", tr("Effort"), "thought_level", live.model.effort, _choices(EFFORTS)),
    )
    return [
        schema.SessionConfigOptionSelect(id=key, name=name, category=category, current_value=current, options=choices)
        for key, name, category, current, choices in pickers
    ]


def set_option(live: LiveSession, option: str, value: str) -> None:
    """InputError or SettingsError, and no change, if that cannot be."""
    if option in ("mode", "effort"):
        names = list(MODES if option == "mode" else EFFORTS)
        if value not in names:
            facts = {"option": option, "value": value, "names": ", ".join(names)}
            raise InputError(tr("There is no {option} {value!r}. It must be one of {names}.", **facts))
        live.configure(**{option: value})
    elif option != "model":
        raise InputError(tr("There is no option {option!r}. The options are mode, model and effort.", option=option))
    elif value.startswith(_PROFILE):
        live.use_server(profile=value.removeprefix(_PROFILE))
    else:
        live.configure(model="" if value == _FIRST_MODEL else value)


def _choices(meanings: Mapping[_Name, str]) -> list[schema.SessionConfigSelectOption]:
    return [_choice(name, name, tr(meaning)) for name, meaning in meanings.items()]


def _models(live: LiveSession, models: Sequence[str]) -> list[schema.SessionConfigSelectOption]:
    current = live.model
    choices = [] if current.name else [_choice(_FIRST_MODEL, tr("the first model"), current.host)]
    choices += [_choice(name, name, current.host) for name in dict.fromkeys((current.name, *models)) if name]
    return choices + [_choice(_PROFILE + name, name, tr("profile")) for name in live.settings.profiles]


def _choice(value: str, name: str, description: str) -> schema.SessionConfigSelectOption:
    return schema.SessionConfigSelectOption(value=value, name=one_line(name), description=description)
