import socket
import subprocess

import httpx2
import pytest

from deeppilot.settings.network import explain, http_client, proxy_for
from tests.support import web


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return web.make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(autouse=True)
def no_private_authority(monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)


async def get(url):
    try:
        async with http_client(url, 60) as client:
            return (await client.get(url)).text
    except httpx2.HTTPError as error:
        return explain(error, url)


@pytest.mark.parametrize(
    ("variable", "scheme", "url", "seen"),
    [
        ("ALL_PROXY", "socks://", "https://site.test/", "SOCKS site.test"),
        ("all_proxy", "socks5://", "http://site.test/", "SOCKS site.test"),
        ("HTTPS_PROXY", "http://", "https://site.test/", "CONNECT site.test:443"),
        ("http_proxy", "", "http://site.test/", "GET http://site.test/"),
    ],
)
async def test_proxies_with_a_private_authority(monkeypatch, certificates, variable, scheme, url, seen):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "ca.pem"))
    with web.site(certificates if url.startswith("https") else None) as site, web.proxy(site) as proxy:
        monkeypatch.setenv(variable, f"{scheme}127.0.0.1:{proxy.port}")
        assert await get(url) == "home"
        assert proxy.seen == [seen]


async def test_an_unknown_authority_is_explained_and_a_folder_of_them_is_read(monkeypatch, certificates):
    with web.site(certificates) as site, web.proxy(site) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{proxy.port}")
        assert "SSL_CERT_FILE" in await get("https://site.test/")
        subprocess.run(["openssl", "rehash", certificates], check=True)
        monkeypatch.setenv("SSL_CERT_DIR", str(certificates))
        assert await get("https://site.test/") == "home"
        assert "mismatch" in await get("https://other.test/")


async def test_plain_loopback_needs_neither_proxy_nor_certificates(monkeypatch, tmp_path):
    monkeypatch.setenv("ALL_PROXY", "nonsense://")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with web.site() as site:
        assert await get(site.url) == "home"
        with pytest.raises(ValueError, match=r"SSL_CERT_FILE names .*missing\.pem"):
            http_client(site.url.replace("http", "https"), 1)


@pytest.mark.parametrize("value", ["ftp://a.test", "socks4://a.test:1", "http://", "http://me:hush@a.test:x", "a b"])
def test_a_bad_proxy_names_its_variable(monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    with pytest.raises(ValueError, match="HTTPS_PROXY") as caught:
        http_client("https://site.test", 1)
    assert "hush" not in str(caught.value)


def test_no_proxy(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "http://proxy.test:1")
    monkeypatch.setenv("NO_PROXY", "a.test, .B.test,c.test:81,10.0.0.0/8,[fd00::1]")
    direct = ["a.test", "x.a.test", "x.b.test", "c.test:81", "10.1.2.3", "[fd00::1]", "localhost:1", "[::1]"]
    assert [host for host in direct if proxy_for(f"http://{host}")] == []
    assert [host for host in ("xa.test", "c.test", "192.0.2.1") if not proxy_for(f"http://{host}")] == []


async def test_failures_name_their_cause(monkeypatch):
    with web.closed_port() as port, web.site() as site:
        assert f"127.0.0.1:{port} was refused" in await get(f"http://127.0.0.1:{port}")
        assert "plain http" in await get(site.url.replace("http", "https"))
        monkeypatch.setenv("ALL_PROXY", f"socks5://me:hush@127.0.0.1:{port}")
        assert f"the proxy 127.0.0.1:{port} (from ALL_PROXY) was refused" in await get("http://site.test")
        monkeypatch.setenv("ALL_PROXY", site.url)
        assert "could not be reached through the proxy" in await get("https://site.test")


def test_a_name_that_does_not_resolve():
    error = httpx2.ConnectError("")
    error.__cause__ = socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    assert explain(error, "https://site.test/v1").startswith("The name of site.test could not be resolved")
