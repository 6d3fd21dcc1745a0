"""Git's own state, and what git's settings allow."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "look_failed": "It is not known what git would read or run here, as `git {command}` failed: {cause}",
}
