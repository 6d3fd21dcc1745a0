"""The loop: its activity, retries, budgets and faults."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "working": "working",
    "retry": "{cause} Retry {number} of {most} in {seconds:g} s.",
    "gave_up": "{cause} Gave up after {tries} tries; send a message to try again.",
    "max_steps": "Stopped at this turn's budget of {limit:,.10g} steps.",
    "max_tokens": "Stopped at this turn's budget of {limit:,.10g} tokens.",
    "max_cost": "Stopped at this turn's budget of {limit:,.10g} {currency}.",
    "max_time": "Stopped at this turn's budget of {limit:,.10g} seconds.",
    "unexpected": "Unexpected error: {error}. The session is saved.",
    "unexpected_with_details": "Unexpected error: {error}. The session is saved. Details: {files}",
}
