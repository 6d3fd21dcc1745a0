"""What a call's row says of its work."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "read_instead": "not there, so {path} was read",
    "parts": ("{count} part", "{count} parts"),
    "parts_done": "{count} done",
}
