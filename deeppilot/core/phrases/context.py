"""The context window and the server's cache."""

from deeppilot.core.phrases import Wording

_SHORTEN = "Put it in a file and name the file, so that it can be read in parts, or start a new session."

WORDINGS: dict[str, Wording] = {
    "message_too_long": "That message has about {tokens:,} tokens; the window holds {window:,}. " + _SHORTEN,
    "messages_too_long": (
        "That message has about {tokens:,} tokens; the window holds {window:,}, "
        "of which earlier messages of yours take {earlier:,}. " + _SHORTEN
    ),
    "cramped": (
        "The instructions and tools take about {tokens:,} of the window's {window:,} tokens. "
        "Use --tools minimal, or give the server a larger window (Ollama: OLLAMA_CONTEXT_LENGTH)."
    ),
    "prefix_changed": "A change of {parts}: the next request misses the cache, once.",
    "model": "model",
    "effort": "effort",
    "protocol": "protocol",
    "api": "wire protocol",
    "tools": "tools",
    "cache_miss": "Cache miss on {tokens:,} tokens. Likely cause: {cause}.",
    "after_compaction": "the conversation was compacted",
    "after_prefix": "the model, the effort or the tools changed",
    "after_rewind": "the conversation was rewound",
    "after_set_aside": "a part of the conversation was set aside",
    "after_hours": "the cache expired in the {hours:.1f} hours since the last request",
    "after_minutes": "the cache expired in the {minutes} minutes since the last request",
    "unexplained": "the server dropped its cache, or a relay chose another one; the request did extend the last",
}
