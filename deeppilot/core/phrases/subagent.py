"""How a subagent's work ended."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "steps": ("{count} step", "{count} steps"),
    "stopped": ("{count} step, {reason}", "{count} steps, {reason}"),
    "failed": "The subagent failed: {cause}",
    "no_steps_left": ("The turn's budget of {count} step is spent.", "The turn's budget of {count} steps is spent."),
}
