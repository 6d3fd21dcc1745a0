"""Putting a plan before the user."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "question": "Go ahead? Or write notes on the plan.",
    "accept": "Accept",
    "accept_edits": "Accept, and allow edits",
    "accept_auto": "Accept, and allow edits and sandboxed commands",
    "goes_on_in": "go on in mode {mode}",
    "keep_planning": "Keep planning",
    "accepted": "accepted",
    "accepted_edited": "edited and accepted",
    "nobody": "nobody is there",
}
