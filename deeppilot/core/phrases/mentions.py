"""The files that a message names."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "missing": (
        "{names} names no file, so nothing was attached for it.",
        "{count} names match no file, so nothing was attached for them: {names}",
    ),
    "sent_as_text": "Only the name of {path} was sent, not the file. {cause}",
}
