"""What is wrong with a rule as it was written."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "malformed": "The rule {rule!r} is malformed. Write it like bash(git diff *), edit(src/**), read(.env), "
    "web_fetch(docs.python.org) or mcp__server__tool.",
    "empty_pattern": "The rule {rule!r} has nothing in its brackets. For every call, write {tool}.",
    "takes_no_pattern": "The rule {rule!r} has a pattern, which only these take: {tools}.",
    "too_many_choices": "The braces in the rule {rule!r} give more than {most} choices. Split it into several rules.",
    "file_unusable": "{path} cannot be used: {problem}",
    "file_is_newer": "a newer DeepPilot wrote it.",
    "file_has_wrong_shape": 'expected {{"version": 1, "allow": [rules]}}.',
}
