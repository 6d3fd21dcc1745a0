import gzip
import itertools
import json
import re
import socket
import time
from dataclasses import asdict

import pytest

from deeppilot.core.ports import ToolError
from deeppilot.settings.private_hosts import is_private
from deeppilot.tools.web.download import LARGEST_BODY
from deeppilot.tools.web.fetch import WebFetchTool
from deeppilot.tools.web.search import WebSearchTool
from tests.support import web
from tests.support.tools import Caller

HTML = {"Content-Type": "text/html"}
ARTICLE = """<!doctype html><html><head><title>Kettles &amp; pots</title><script>track()</script></head><body>
<nav><a href="/">Home</a> <a href="/shop">Shop menu</a></nav><article><h2>Boiling</h2>
<p>A kettle heats water until it boils, and then it switches itself off, which takes about three minutes in all.</p>
<p>Scale builds up where the water is hard, so see <a href="/care">the care guide</a> and clean it every month.</p>
<pre><code>def boil():
    return 100</code></pre>
<p>Never fill it above the upper mark, since boiling water would then spill from the spout and onto the base.</p>
</article><footer>All rights reserved</footer></body></html>"""


@pytest.fixture
def site():
    with web.site() as server:
        yield server


async def to_loopback(host):
    return ["127.0.0.1"]


async def nowhere(host):
    raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")


async def fetch(url, **arguments):
    return (await Caller()(WebFetchTool(), url=url, **arguments)).text


async def test_the_main_text_as_markdown(site):
    site.pages["/a"] = (200, HTML, ARTICLE.encode())
    text = await fetch(f"{site.url}/a#top")
    assert text.startswith("# Kettles & pots\n")
    assert "## Boiling" in text
    assert f"[the care guide]({site.url}/care)" in text
    assert "def boil():\n    return 100" in text
    assert not re.search("track|Shop menu|All rights", text)


@pytest.mark.parametrize(
    ("text", "encoding", "header", "meta"),
    [
        ("朱镕基说你好，世界", "gbk", "; charset=GB2312", ""),
        ("こんにちは①", "cp932", "", '<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS">'),
        ("你好，世界", "gbk", "; charset=ISO-8859-1", "<meta charset=gbk>"),
        ("你好，世界", "utf-8", "; charset=ISO-8859-1", ""),
        ("这是一个没有声明编码的中文网页，我们希望能够正确显示。", "gbk", "; charset=utf-8", ""),
        ("“Café”", "cp1252", "; charset=latin1", ""),
        ("你好，世界", "utf-16", "; charset=gbk", ""),
        ("你好，世界", "utf-8-sig", "; charset=nonsense", ""),
    ],
)
async def test_charsets(site, text, encoding, header, meta):
    page = f"<html><head>{meta}</head><body><p>{text}</p></body></html>"
    site.pages["/"] = (200, {"Content-Type": f"text/html{header}"}, page.encode(encoding))
    assert await fetch(site.url) == text


async def test_pages_give_the_whole_text_from_one_download(site):
    whole = "".join(f"line <b>{number}</b>\n" for number in range(3000))
    site.pages["/"] = (200, {"Content-Type": "text/plain"}, whole.encode())
    tool, call = WebFetchTool(), Caller()
    texts = [(await call(tool, url=site.url, page=page)).text.rpartition("\n") for page in (1, 2, 3)]
    assert "".join(text for text, _, _ in texts) == whole
    assert [texts[0][2], texts[2][2]] == ["[Page 1 of 3. For more, set page=2.]", "[Page 3 of 3.]"]
    assert len(site.seen) == 1
    with pytest.raises(ToolError, match="the last is 3"):
        await call(tool, url=site.url, page=4)


async def test_size_is_capped_for_endless_and_for_packed_bodies(site):
    site.pages["/endless"] = (200, {}, lambda request: itertools.repeat(b"x\n" * 65536))
    site.pages["/packed"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(b"x\n" * LARGEST_BODY, 1))
    for path in ("/endless", "/packed"):
        assert "Only the first 5 MiB" in await fetch(site.url + path)


async def test_time_is_capped_for_a_body_that_drips(site):
    site.pages["/"] = (200, {}, lambda request: (time.sleep(0.02) or b"x" for _ in itertools.count()))
    with pytest.raises(ToolError, match="timed out"):
        await Caller()(WebFetchTool(seconds=0.2), url=site.url)


async def test_what_cannot_be_read_says_why(site):
    site.pages["/pdf"] = (200, {"Content-Type": "application/pdf"}, b"%PDF")
    site.pages["/blob"] = (200, {}, b"\x7fELF\2\1\0\0\0\0\0\0\3\4\0\0")
    site.pages["/loop"] = (302, {"Location": "/loop"}, b"")
    site.pages["/scheme"] = (302, {"Location": "file:///nothing"}, b"")
    causes = {"pdf": "application/pdf", "blob": "binary", "loop": "10 redirects", "scheme": "Only http", "x": "404"}
    for path, cause in causes.items():
        with pytest.raises(ToolError, match=cause):
            await fetch(f"{site.url}/{path}")
    with web.closed_port() as port, pytest.raises(ToolError, match="refused"):
        await fetch(f"http://127.0.0.1:{port}")
    with pytest.raises(ToolError, match="could not be resolved"):
        await Caller()(WebFetchTool(nowhere), url="site.test")


@pytest.mark.parametrize("url", ["", "file:///nothing", "data:text/plain,x", "http://", "http://a b/", "a.test:99999"])
async def test_a_bad_address_is_refused_before_approval(url):
    with pytest.raises(ToolError):
        await WebFetchTool(nowhere).prepare({"url": url}, Caller().context())


async def test_preparing_sends_nothing_not_even_a_look_up():
    async def resolve(host):
        pytest.fail("looked up before approval")

    action = await WebFetchTool(resolve).prepare({"url": "https://docs.test@Site.TEST:443/a"}, Caller().context())
    assert (action.intent.kind, action.intent.hosts, action.intent.private_address) == (
        "network",
        ("site.test",),
        False,
    )


def test_private_addresses_in_any_spelling():
    private = ["127.1", "2130706433", "0x7f.1", "0.0.0.0", "10.0.0.1", "169.254.0.1", "100.64.0.1", "::1", "fd00::1"]
    private += ["::ffff:10.0.0.1", "64:ff9b::a00:1", "LOCALHOST.", "a.localhost", "printer.local", "intranet"]
    assert [host for host in private if not is_private(host)] == []
    assert [host for host in ("site.test", "11.0.0.1", "2a00::1") if is_private(host)] == []
    assert not is_private("198.18.0.7", resolved=True)


async def test_a_name_that_leads_to_a_private_address_asks_before_any_request(site):
    call = Caller(permit=False)
    with pytest.raises(ToolError, match=r"private address 127\.0\.0\.1"):
        await call(WebFetchTool(to_loopback), url=f"http://site.test:{site.port}/")
    assert [intent.private_address for intent in call.asked] == [True]
    assert site.seen == []


async def test_it_connects_to_the_judged_address_and_checks_the_certificate_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(web.make_certificates(tmp_path) / "ca.pem"))
    with web.site(tmp_path) as secure:
        call, tool = Caller(permit=True), WebFetchTool(to_loopback)
        assert (await call(tool, url=f"site.test:{secure.port}")).text == "home"
        assert secure.seen[0].headers["Host"] == f"site.test:{secure.port}"
        with pytest.raises(ToolError, match="certificate"):
            await call(tool, url=f"other.test:{secure.port}")


async def test_only_a_redirect_to_another_host_asks_again(site, monkeypatch):
    site.pages["/same"] = (301, {"Location": "/"}, b"")
    site.pages["/away"] = (302, {"Location": "http://other.test/"}, b"")
    site.pages["/inward"] = (307, {"Location": site.url}, b"")
    with web.proxy(site) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.port}")
        call, tool = Caller(permit=False), WebFetchTool(nowhere)
        assert (await call(tool, url="http://site.test/same")).text == "[Redirected to http://site.test/]\nhome"
        for path in ("away", "inward"):
            with pytest.raises(ToolError, match="not given"):
                await call(tool, url=f"http://site.test/{path}")
        asked = [(intent.hosts, intent.private_address) for intent in call.asked]
        assert asked == [(("other.test",), False), ((f"127.0.0.1:{site.port}",), True)]
        assert [request.path for request in site.seen] == ["/same", "/", "/away", "/inward"]
        assert (await Caller(permit=True)(tool, url="http://site.test/away")).text.endswith("home")


def test_the_two_specs_stay_small():
    specs = [{"type": "function", "function": asdict(tool.spec)} for tool in (WebFetchTool(), WebSearchTool(None))]
    assert len(json.dumps(specs)) <= 650
