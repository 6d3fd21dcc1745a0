"""Which step wrote a line."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "no_such_line": "{path} has no line {line}: it has {count:,}.",
    "not_a_file": "{path} is not a file.",
    "does_not_exist": "{path} does not exist.",
    "too_large": "{path} is larger than {limit} MB, which is too large to trace.",
    "unreadable": "{path} cannot be read: {cause}.",
    "pruned": "Some checkpoints of session {session} have been pruned, and were not searched.",
    "old_jobs": "What background jobs wrote was searched only for the last {count} steps.",
}
