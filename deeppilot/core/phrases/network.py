"""Why a request did not reach its server."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "proxy": "the proxy {place} (from {variable})",
    "through": "{server} through {proxy}",
    "bad_certificate": (
        "The certificate of {server} was not accepted ({reason}); set SSL_CERT_FILE if a private authority signed it."
    ),
    "tls_failed": "TLS with {route} failed ({reason}); it may speak plain http.",
    "unresolved": "The name of {place} could not be resolved (DNS); check the address and your network.",
    "refused": "The connection to {place} was refused; check that it is running.",
    "no_route": "There is no route to {place}; check your network.",
    "proxy_failed": "{server} could not be reached through {proxy}: {reason}.",
    "connect_timeout": "Connecting to {route} timed out.",
    "timeout": "The request to {route} timed out.",
    "broke_off": "The connection to {route} broke off.",
    "failed": "The request to {route} failed: {reason}.",
    "bad_proxy": "{variable} is no usable proxy: write it as http://HOST:PORT or socks5://HOST:PORT, or unset it.",
    "bad_authority": "SSL_CERT_FILE names {file}, which cannot be used: {reason}.",
    "no_pem": "it holds no PEM certificate",
}
