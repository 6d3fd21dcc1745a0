"""Why a guard spoke up, or ended a turn."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "price_unknown": "This model's price is unknown, so max_cost cannot hold. Set `prices`.",
    "replies_cut": "{count} replies in a row ended before they were whole.",
    "same_calls": "The model kept making the same calls with the same results.",
}
