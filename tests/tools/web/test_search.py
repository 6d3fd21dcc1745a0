import json

import pytest

from deeppilot.core.ports import ToolError
from deeppilot.tools.web.backends import DdgsSearch, DeepSeekSearch, SearxngSearch
from deeppilot.tools.web.search import WebSearchTool
from tests.support import web
from tests.support.standin import call
from tests.support.tools import Caller


@pytest.fixture
def site():
    with web.site() as server:
        yield server


async def search(backend, queries):
    return (await Caller()(WebSearchTool(lambda: backend), queries=queries)).text


def results(*hits):
    return 200, {}, json.dumps({"results": hits}).encode()


@pytest.mark.parametrize("suffix", ["", "/v1/", "/beta"])
async def test_deepseek(site, suffix):
    hit = {"title": "文档", "url": "https://a.test", "snippet": "one\ntwo", "date": "2026-01-02"}
    site.pages["/v1/tools/search"] = results(hit, {"title": "No address"}, None)
    text = await search(DeepSeekSearch(site.url + suffix, "sk-test"), ["异步"])
    assert text == "## 异步\n- 文档 (2026-01-02)\n  https://a.test\n  one two"
    assert site.seen[0].headers["Authorization"] == "Bearer sk-test"
    assert json.loads(site.seen[0].body) == {"query": "异步", "count": 8}


async def test_searxng(site):
    site.pages["/x/search"] = results(*({"title": "T", "url": f"u{n}", "content": "c" * 900} for n in range(30)))
    text = await search(SearxngSearch(f"{site.url}/x/"), "a&b")
    assert site.seen[0].path == "/x/search?q=a%26b&format=json"
    assert text.count("c" * 500 + "…") == 8


async def test_nothing_is_sent_before_approval_and_the_intent_says_what_would_be(site):
    tool = WebSearchTool(lambda: SearxngSearch(site.url))
    intent = (await tool.prepare({"queries": ["a", "b", " a "]}, Caller().context())).intent
    assert (intent.kind, intent.title, intent.hosts) == ("network", "a · b", ("127.0.0.1",))
    for queries in ([], [" "], list("abcdef")):
        with pytest.raises(ToolError, match="1 to 5"):
            await tool.prepare({"queries": queries}, Caller().context())
    assert site.seen == []


async def test_one_failed_query_keeps_the_others(site):
    site.pages["/v1/tools/search"] = results()
    text = await search(DeepSeekSearch(site.url, ""), ["x" * 129, "short"])
    assert "more than 128 characters" in text
    assert text.endswith("## short\nNo results.")


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(403, b"", "search.formats"), (429, b"Slow down", "429. Slow down"), (200, b"<html>", "no list of results")],
)
async def test_failures_name_their_cause(site, status, body, cause):
    site.pages["/search"] = (status, {}, body)
    with pytest.raises(ToolError, match=cause):
        await search(SearxngSearch(site.url), ["a"])


async def test_a_relay_without_search_names_the_way_out(site):
    with pytest.raises(ToolError, match="searxng_url"):
        await search(DeepSeekSearch(site.url, ""), ["a"])


async def test_deepseeks_summary_is_passed_on(site):
    hits = [
        {"url": "a", "snippet": "Start", "summary": "Start and more."},
        {"url": "b", "snippet": "S.", "summary": "T."},
    ]
    site.pages["/v1/tools/search"] = results(*hits)
    text = await search(DeepSeekSearch(f"{site.url}/anthropic", ""), ["a"])
    assert text.splitlines()[3::3] == ["  Start and more.", "  S. T."]


@pytest.mark.parametrize(
    ("options", "asked_there"),
    [({}, 1), ({"model": "deepseek-v3-250324"}, 0), ({"profile": "volcengine", "model": "deepseek-flash"}, 0)],
)
async def test_a_host_that_only_serves_deepseeks_models_falls_back(turn, standin, monkeypatch, options, asked_there):
    monkeypatch.setattr("ddgs.ddgs.DDGS.text", lambda *_, **__: [{"title": "Public", "href": "https://a.test"}])
    standin.pages = pages = Visited()
    standin.script(call("web_search", queries=["a"]), call("web_search", queries=["b"]), "ok")
    await turn(allow=["web_search"], **options)
    assert ["Public" in each for each in standin.observations] == [True, True]
    assert pages.paths.count("/v1/tools/search") == asked_there


class Visited(dict):
    def __init__(self):
        self.paths = []

    def get(self, path):
        self.paths.append(path)


async def test_ddgs(monkeypatch):
    """The real library, with its table of engines replaced by one that has no connection at all."""
    from ddgs.engines import ENGINES
    from ddgs.exceptions import DDGSException
    from ddgs.results import TextResult

    class Engine:
        name, provider, priority = "own", "own", 1

        def __init__(self, **_):
            pass

        def search(self, query, **_):
            if query == "broken":
                raise DDGSException("Too many requests")
            return [TextResult(title="Kettle", href="https://a.test", body="It boils.")] if query == "kettle" else []

    monkeypatch.setitem(ENGINES, "text", {"own": Engine})
    found, empty, broken = (await search(DdgsSearch(), ["kettle", "nothing", "broken"])).split("\n\n")
    assert found == "## kettle\n- Kettle\n  https://a.test\n  It boils."
    assert empty.endswith("No results.")
    assert "Too many requests" in broken
