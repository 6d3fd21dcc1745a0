"""What to try without, when a server refuses a request for something in it and does not say what."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from deeppilot.core.conversation import Message
from deeppilot.core.events import SetAside
from deeppilot.core.phrases import Phrase

_MOST_TRIALS = 6
_RECENT_STEPS = 3
_ITEMS_NAMED = 5
_QUOTED_LENGTH = 40


def trials(messages: Sequence[Message]) -> list[SetAside]:
    """The least and likeliest first: images, then what the server has not yet accepted, then ever older items.

    The user's latest words are never among them, since an answer to a message that was not read is worth nothing.
    """
    spared = next((message for message in reversed(messages) if message.kind == "user"), None)
    answered = [place for place, message in enumerate(messages) if message.reply and message.reply.usage.input]
    new = messages[answered[-1] + 1 :] if answered else messages
    recent = messages[answered[-_RECENT_STEPS] :] if len(answered) >= _RECENT_STEPS else messages
    every_image = _images_of(messages)

    first = _distinct([_images_of(new), every_image])
    wider = [_all_of(part, spared) for part in (new, recent, messages)]
    last = _distinct([replace(trial, images=every_image.images) for trial in wider if trial.texts or trial.files])
    # Of several results, one is usually at fault, and the others need not go with it.
    alone = [_all_of([message], spared) for message in reversed(new)]
    single = [trial for trial in _distinct(alone) if trial not in (*first, *last)]
    return _distinct([*first, *single[: _MOST_TRIALS - len(first) - len(last)], *last])


def described(trial: SetAside, messages: Sequence[Message]) -> list[Phrase]:
    """The items, for the user."""
    items = []
    for message in reversed(messages):
        for attachment in message.attachments:
            if message.id in (trial.images if attachment.image else trial.files):
                items.append(
                    Phrase("model.item_image" if attachment.image else "model.item_file", name=attachment.name)
                )
        if message.id in trial.texts:
            items.append(_text_described(message))
    if len(items) > _ITEMS_NAMED:
        return [*items[:_ITEMS_NAMED], Phrase("model.more_items", count=len(items) - _ITEMS_NAMED)]
    return items


def _text_described(message: Message) -> Phrase:
    if message.call:
        # One step may call a tool several times, and the first argument usually tells those calls apart.
        subject = next((value for value in message.call.parse_or_empty().values() if isinstance(value, str)), "")
        return Phrase("model.item_result", tool=f"{message.call.name} {_start_of(subject)}".strip(), step=message.step)
    if message.reply:
        return Phrase("model.item_reply", step=message.step)
    if message.kind == "user":
        return Phrase("model.item_message", start=_start_of(message.text))
    return Phrase("model.item_note")


def _start_of(text: str) -> str:
    return f"{text[:_QUOTED_LENGTH]}…" if len(text) > _QUOTED_LENGTH else text


def _images_of(messages: Sequence[Message]) -> SetAside:
    return SetAside(images=tuple(message.id for message in messages if message.images))


def _all_of(messages: Sequence[Message], spared: Message | None) -> SetAside:
    # A note that only introduces images has no words worth a try.
    worded = [message for message in messages if message is not spared and not message.id.startswith("images")]
    return SetAside(
        texts=tuple(message.id for message in worded if not message.is_set_aside),
        files=tuple(message.id for message in messages if message.files),
        images=_images_of(messages).images,
    )


def _distinct(candidates: list[SetAside]) -> list[SetAside]:
    return [trial for trial in dict.fromkeys(candidates) if trial != SetAside()]
