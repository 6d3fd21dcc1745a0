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

if TYPE_CHECKING:
    import httpx2

_PROXY_SCHEMES = {"http": "http", "https": "https", "socks": "socks5h", "socks5": "socks5h", "socks5h": "socks5h"}
_LONGEST_CONNECT = 20.0


@dataclass(frozen=True)
class Proxy:
    variable: str
    url: str

    def __str__(self) -> str:
        """Without the password."""
        return f"the proxy {_place(self.url)} (from {self.variable})"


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
    first_hop = str(proxy or server)
    through = f" through {proxy}" if proxy else ""
    for cause in causes:
        match cause:
            case ssl.SSLCertVerificationError():
                reason = (getattr(cause, "verify_message", "") or str(cause)).rstrip(".")
                advice = "set SSL_CERT_FILE if a private authority signed it"
                return f"The certificate of {server} was not accepted ({reason}); {advice}."
            case ssl.SSLError() if not isinstance(cause, ssl.SSLWantReadError | ssl.SSLWantWriteError):
                return f"TLS with {server}{through} failed ({cause.reason or cause}); it may speak plain http."
            case socket.gaierror():
                return f"The name of {first_hop} could not be resolved (DNS); check the address and your network."
            case ConnectionRefusedError():
                return f"The connection to {first_hop} was refused; check that it is running."
            case OSError(errno=errno.ENETUNREACH | errno.EHOSTUNREACH):
                return f"There is no route to {first_hop}; check your network."
            case httpx2.ProxyError():
                return f"{server} could not be reached{through}: {str(cause).rstrip('.')}."
    if any(isinstance(cause, httpx2.ConnectTimeout) for cause in causes):
        return f"Connecting to {server}{through} timed out."
    if any(isinstance(cause, httpx2.TimeoutException | TimeoutError) for cause in causes):
        return f"The request to {server}{through} timed out."
    if any(isinstance(cause, httpx2.ReadError | httpx2.WriteError | ConnectionError) for cause in causes):
        return f"The connection to {server}{through} broke off."
    detail = next((str(cause) for cause in reversed(causes) if str(cause)), type(error).__name__)
    return f"The request to {server}{through} failed: {detail.rstrip('.')}."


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
    raise ValueError(f"{variable} is no usable proxy: write it as http://HOST:PORT or socks5://HOST:PORT, or unset it.")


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
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise ValueError(f"SSL_CERT_FILE names {file}, which cannot be used: {cause}.") from None
    for one in filter(None, folder.split(os.pathsep)):
        context.load_verify_locations(capath=one)
    return context
