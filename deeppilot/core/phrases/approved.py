"""Who or what let an action run. Each completes "approved by …"."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "mode": "mode {mode}",
    "rules": "rule {rules}",
    "user": "the user",
    "user_edited": "the user, who edited it",
    "user_typed": "the user, who typed it",
    "check": "the user, as the check",
    "hook": "the settings, as a {event} hook",
}
