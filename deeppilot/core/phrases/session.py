"""Opening, steering and saving a session."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "nothing_to_compact": "There is nothing to compact yet.",
}
