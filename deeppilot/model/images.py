"""Checks each image, and scales it to a server's limits. The log keeps the original."""

from __future__ import annotations

import asyncio
import base64
import io
from collections.abc import Iterable

from deeppilot.core.phrases import Phrase
from deeppilot.core.values import Attachment

_MOST_BYTES = 3_700_000
"""Just under 5 MB as base64, which is the lowest limit among the presets."""
_MOST_PIXELS = 80_000_000
_TAKEN_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_READ_FORMATS = (*_TAKEN_FORMATS, "BMP", "TIFF")
_UNUSABLE = "(an image that is damaged, far too large or of an unknown kind, so it was not sent)"


class Images:
    """Each is looked at once, so that it has the same bytes in every request."""

    def __init__(self) -> None:
        self._fitted: dict[tuple[Attachment, int], Attachment] = {}
        self.problems: list[Phrase] = []
        """For the user. Whoever tells them empties the list."""

    async def prepare(self, attachments: Iterable[Attachment], side: int) -> None:
        for attachment in attachments:
            if attachment.image and (attachment, side) not in self._fitted:
                fitted = await asyncio.to_thread(_fit, attachment, side)
                self._fitted[attachment, side] = fitted
                if not fitted.image:
                    self.problems.append(Phrase("model.image_unusable", name=attachment.name))

    def fitted(self, attachment: Attachment, side: int) -> Attachment:
        """One that was prepared. Its text tells the model of any change."""
        return self._fitted[attachment, side]


def _fit(attachment: Attachment, side: int) -> Attachment:
    try:
        return _fit_or_fail(attachment, side)
    except Exception:  # Pillow's decoders raise errors of many kinds for a damaged file.
        return Attachment(attachment.name, _UNUSABLE)


def _fit_or_fail(attachment: Attachment, side: int) -> Attachment:
    from PIL import Image, ImageOps

    data = base64.b64decode(attachment.image.partition(",")[2])
    with Image.open(io.BytesIO(data), formats=_READ_FORMATS) as original:
        if original.width * original.height > _MOST_PIXELS:
            raise ValueError("too many pixels")
        original.load()
        kind = original.format or ""
        is_taken = kind in _TAKEN_FORMATS and not getattr(original, "is_animated", False)
        if is_taken and max(original.size) <= side and len(data) <= _MOST_BYTES:
            return Attachment(attachment.name, image=_url(kind, data))
        upright = ImageOps.exif_transpose(original)
    image = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
    kind = "JPEG" if kind in ("JPEG", "MPO") else "PNG"
    while True:
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        output = io.BytesIO()
        image.save(output, kind, quality=85)
        if output.tell() <= _MOST_BYTES:
            break
        if kind == "JPEG":
            side = max(image.size) * 3 // 4
        else:
            flat = Image.new("RGB", image.size, "white")
            flat.paste(image, mask=image if image.mode == "RGBA" else None)
            image, kind = flat, "JPEG"
    note = f"(scaled from {upright.width}x{upright.height} to {image.width}x{image.height} pixels)"
    return Attachment(attachment.name, note if image.size != upright.size else "", _url(kind, output.getvalue()))


def _url(kind: str, data: bytes) -> str:
    return f"data:image/{kind.lower()};base64,{base64.b64encode(data).decode()}"
