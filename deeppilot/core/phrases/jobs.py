"""Background jobs, and typing into them."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "running": "running",
    "killed": "killed",
    "types": "It types into a running program. No rule for the program covers that.",
    "types_unconfined": "It types into a program that runs outside the sandbox.",
    "not_kept": "{job} could not be left running, and was ended: {error}",
    "kept": "Left running: {command}\n  Its output goes to {log}\n  To end it: kill -TERM {targets}",
}
