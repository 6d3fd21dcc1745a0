"""What the user's hooks did."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "exit": "exit {status}",
    "timeout": "over its {seconds:g} s limit",
    "answered": "its answer",
    "named": "the hook `{command}` ({how})",
    "named_with_reason": "the hook `{command}` ({how}): {reason}",
    "call_blocked": "blocked by {hook}",
    "message_blocked": "Your message was not sent. It was blocked by {hook}",
    "stopped": "The turn was ended by {hook}",
    "asks": "Your approval is wanted by {hook}",
    "no_answer": "The hook `{command}` gave no answer within {seconds:g} s, so it is not known whether this may run.",
    "rewrites": "The hook `{command}` would change this call, which a hook cannot do here. It runs as shown.",
    "objected": "The hook `{command}` objected {count} times.",
    "broke": "A hook failed, which blocks nothing: {hook}",
    "says": "The hook `{command}` says: {text}",
    "cannot_allow": 'The hook `{command}` answered "allow", which is passed over: only your mode and rules approve.',
}
