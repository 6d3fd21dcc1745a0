"""Keeps our own keys out of text, and out of other programs' environments."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

MASK = "[key hidden by DeepPilot]"
SHORTEST_KEY = 8  # Local servers take placeholders such as "x" or "ollama", which would mask ordinary text.
_SHORTEST_IN_A_VALUE = 16  # A shorter key, such as "lm-studio", may be in PATH by chance.


def real_keys(keys: Iterable[str]) -> list[str]:
    """Without placeholders. Longest first, as one key may hold another."""
    return sorted((key for key in keys if len(key) >= SHORTEST_KEY), key=len, reverse=True)


def masked(text: str, keys: Iterable[str]) -> str:
    for key in real_keys(keys):
        text = text.replace(key, MASK)
    return text


def without_keys(environment: Mapping[str, str], names: Collection[str], keys: Iterable[str]) -> dict[str, str]:
    """Without the variables `names`, and without any other that holds a key: one is often exported twice."""
    real = real_keys(keys)
    return {
        name: value
        for name, value in environment.items()
        if name not in names
        and not any(key in value if len(key) >= _SHORTEST_IN_A_VALUE else key == value for key in real)
    }
