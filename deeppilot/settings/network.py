"""How every HTTP request leaves this machine: proxies, certificates, and plain words for a failure."""

from __future__ import annotations

import errno
import ipaddress
import os
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from deeppilot.core.phrases import Phrase

if TYPE_CHECKING:
    import httpx2

_PROXY_SCHEMES = {"http": "http", "https": "https", "socks": "socks5h", "socks5": "socks5h", "socks5h": "socks5h"}
_LONGEST_CONNECT = 20.0


@dataclass(frozen=True)
class Proxy:
    variable: str
    url: str

    @property
    def described(self) -> Phrase:
        """Without the password."""
        return Phrase("network.proxy", place=_place(self.url), variable=self.variable)

    def __str__(self) -> str:
        return self.described


def http_client(url: str, timeout: float) -> httpx2.AsyncClient:
    """A client for the one server at `url`. It follows no redirects. ValueError names a variable that is wrong."""
    import httpx2

    route = None
    if proxy := proxy_for(url):
        route = httpx2.Proxy(proxy.url, ssl_context=tls_context() if proxy.url.startswith("https:") else None)
    # Loading the certificates is slow, so plain HTTP gets a context with none, which can accept no server.
    tls = tls_context() if urlsplit(url).scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.AsyncClient(
        transport=httpx2.AsyncHTTPTransport(verify=tls, proxy=route),
        timeout=httpx2.Timeout(timeout, connect=min(timeout, _LONGEST_CONNECT)),
        trust_env=False,
    )


def proxy_for(url: str) -> Proxy | None:
    """The proxy that the environment names for `url`. ValueError if it cannot be used."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    if is_loopback(host) or _exempt(host, parts.port or (443 if parts.scheme == "https" else 80)):
        return None
    for variable in (f"{parts.scheme}_proxy", f"{parts.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"):
        if value := os.environ.get(variable, "").strip():
            return Proxy(variable, _proxy_url(variable, value))
    return None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def explain(error: Exception, url: str) -> str:
    """One sentence on why a request to `url` failed."""
    import httpx2

    causes, server, proxy = _causes(error), _place(url), None
    with suppress(ValueError):
        proxy = proxy_for(url)
    first_hop = proxy.described if proxy else server
    route = Phrase("network.through", server=server, proxy=proxy.described) if proxy else server
    for cause in causes:
        match cause:
            case ssl.SSLCertVerificationError():
                reason = (getattr(cause, "verify_message", "") or str(cause)).rstrip(".")
                return Phrase("network.bad_certificate", server=server, reason=reason)
            case ssl.SSLError() if not isinstance(cause, ssl.SSLWantReadError | ssl.SSLWantWriteError):
                return Phrase("network.tls_failed", route=route, reason=cause.reason or cause)
            case socket.gaierror():
                return Phrase("network.unresolved", place=first_hop)
            case ConnectionRefusedError():
                return Phrase("network.refused", place=first_hop)
            case OSError(errno=errno.ENETUNREACH | errno.EHOSTUNREACH):
                return Phrase("network.no_route", place=first_hop)
            case httpx2.ProxyError() if proxy:
                reason = str(cause).rstrip(".")
                return Phrase("network.proxy_failed", server=server, proxy=proxy.described, reason=reason)
    if any(isinstance(cause, httpx2.ConnectTimeout) for cause in causes):
        return Phrase("network.connect_timeout", route=route)
    if any(isinstance(cause, httpx2.TimeoutException | TimeoutError) for cause in causes):
        return Phrase("network.timeout", route=route)
    if any(isinstance(cause, httpx2.ReadError | httpx2.WriteError | ConnectionError) for cause in causes):
        return Phrase("network.broke_off", route=route)
    detail = next((str(cause) for cause in reversed(causes) if str(cause)), type(error).__name__)
    return Phrase("network.failed", route=route, reason=detail.rstrip("."))


def _causes(error: BaseException) -> list[BaseException]:
    """The error and all that led to it. The telling one is wrapped several times, and in a group for each address."""
    found = [error]
    for cause in found:
        inner = (*getattr(cause, "exceptions", ()), cause.__cause__ or cause.__context__)
        found += [one for one in inner if isinstance(one, BaseException) and one not in found]
    return found


def _place(url: str) -> str:
    return url.split("://")[-1].partition("/")[0].rpartition("@")[2]


def _proxy_url(variable: str, value: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(value if "://" in value else f"http://{value}")
        if parts.scheme in _PROXY_SCHEMES and parts.hostname and parts.port != 0 and len(value.split()) == 1:
            return f"{_PROXY_SCHEMES[parts.scheme]}://{parts.netloc}"
    raise ValueError(Phrase("network.bad_proxy", variable=variable))


def _exempt(host: str, port: int) -> bool:
    """Whether NO_PROXY lists the host: by name or domain, with or without a port, or by address or network."""
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    for entry in listed.lower().replace(",", " ").split():
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False):
                return True
        domain = entry.removesuffix(f":{port}").lstrip("*.").strip("[]")
        if entry == "*" or (domain and f".{host}".endswith(f".{domain}")):
            return True
    return False


def tls_context() -> ssl.SSLContext:
    return _authorities(os.environ.get("SSL_CERT_FILE", ""), os.environ.get("SSL_CERT_DIR", ""))


@lru_cache(maxsize=1)
def _authorities(file: str, folder: str) -> ssl.SSLContext:
    """The system's, and the user's besides: a private authority for one server must not shut out all others."""
    import httpx2

    context = httpx2.create_ssl_context(trust_env=False)
    try:
        if file:
            context.load_verify_locations(cafile=file)
    except OSError as error:
        cause = Phrase("network.no_pem") if isinstance(error, ssl.SSLError) else error.strerror
        raise ValueError(Phrase("network.bad_authority", file=file, reason=cause)) from None
    for one in filter(None, folder.split(os.pathsep)):
        context.load_verify_locations(capath=one)
    return context
