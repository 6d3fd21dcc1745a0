"""Real images, since one that cannot be decoded is never sent."""

import base64
import io

from PIL import Image


def picture(width=8, height=8, kind="PNG", **options):
    data = io.BytesIO()
    Image.new("RGB", (width, height), "teal").save(data, kind, **options)
    return data.getvalue()


def opened(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
