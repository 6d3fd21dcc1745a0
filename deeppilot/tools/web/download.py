"""One HTTP request to a stranger's address: where it really leads, and a body of bounded size."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from deeppilot.core.ports import ToolError
from deeppilot.settings.network import http_client
from deeppilot.version import __version__

if TYPE_CHECKING:
    import httpx2

LARGEST_BODY = 5 << 20
_HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; DeepPilot/{__version__})",
    "Accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5",
}
_BINARY = re.compile(r"(image/(?!svg)|audio/|video/|font/|application/(pdf|zip|gzip|x-tar|wasm)\b)")


@dataclass(frozen=True)
class Download:
    status: int
    body: bytes = b""
    content_type: str = ""
    cut: bool = False
    location: str = ""


def parse_url(text: str, base: httpx2.URL | None = None) -> httpx2.URL:
    import httpx2

    text = text.strip()
    try:
        if base is not None:
            url = base.join(text)
        else:
            url = httpx2.URL(text if re.match(r"[A-Za-z][\w+.-]*:(?!\d+(/|$))", text) else f"https://{text}")
        if url.scheme not in ("http", "https") or not url.host:
            raise ToolError(f"Only http and https addresses can be fetched, not {text[:200]}")
        if not re.fullmatch(rb"[\w.:-]+", url.raw_host) or not 0 <= (url.port or 0) < 65536:
            raise ValueError("its host or port is malformed")
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"{text[:200]!r} is not a valid URL: {error}") from None
    return url.copy_with(fragment=None)


def site(url: httpx2.URL) -> str:
    """The host as DNS spells it, with its port unless that is the usual one."""
    name = url.raw_host.decode().lower().rstrip(".")
    return (f"[{name}]" if ":" in name else name) + (f":{url.port}" if url.port else "")


async def download(url: httpx2.URL, addresses: Sequence[str], seconds: float) -> Download:
    """Connects to one of `addresses`, so that a second look-up cannot lead elsewhere; with none, through the proxy."""
    import httpx2

    async with http_client(str(url), seconds) as client:
        for address in addresses[:-1]:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await _get(client, url, address, httpx2.Timeout(seconds, connect=seconds / 6))
        return await _get(client, url, addresses[-1] if addresses else "", client.timeout)


async def _get(client: httpx2.AsyncClient, url: httpx2.URL, address: str, timeout: httpx2.Timeout) -> Download:
    async with client.stream(
        "GET",
        url.copy_with(host=address) if address else url,
        headers=_HEADERS | {"Host": url.netloc.decode()},
        extensions={"sni_hostname": url.raw_host.decode()},
        timeout=timeout,
    ) as response:
        if response.has_redirect_location:
            return Download(response.status_code, location=response.headers["location"])
        content_type = response.headers.get("content-type", "").lower()
        if _BINARY.match(content_type):
            raise ToolError(f"{url} is {content_type}, not text. To work with it, download it with a command.")
        body, cut = await read_capped(response)
        return Download(response.status_code, body, content_type, cut)


async def read_capped(response: httpx2.Response) -> tuple[bytes, bool]:
    """The body, unpacked, and whether it was cut off."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > LARGEST_BODY:
            return bytes(body[:LARGEST_BODY]), True
    return bytes(body), False
