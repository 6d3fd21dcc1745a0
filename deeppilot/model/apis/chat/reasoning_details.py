"""OpenRouter streams a reasoning block in pieces, with its signature last and alone, and wants it back whole."""

from __future__ import annotations

from collections.abc import Iterable

from deeppilot.core.values import Json

_TEXT_FIELDS = {"reasoning.text": "text", "reasoning.summary": "summary"}


def joined(pieces: Iterable[Json]) -> list[Json]:
    """Neighbours of one type and index become one block. Encrypted ones stay apart."""
    runs: list[list[Json]] = []
    for piece in pieces:
        if runs and _continues(runs[-1][-1], piece):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return [_block(run) for run in runs]


def _continues(last: Json, piece: Json) -> bool:
    field = _TEXT_FIELDS.get(piece.get("type", ""))
    if not field or (last.get("type"), last.get("index")) != (piece.get("type"), piece.get("index")):
        return False
    # A signature closes its block.
    return not (last.get("signature") and piece.get(field) and piece.get("signature") != last["signature"])


def _block(run: list[Json]) -> Json:
    block = dict(run[0])
    for piece in run[1:]:
        block |= {name: value for name, value in piece.items() if value}
    if len(run) > 1:
        field = _TEXT_FIELDS[block["type"]]
        block[field] = "".join(piece.get(field) or "" for piece in run)
    return block
