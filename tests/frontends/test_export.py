import base64
import hashlib
import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from deeppilot import Session
from deeppilot.core import codec
from deeppilot.core import events as e
from deeppilot.core.values import Attachment, Call, FileChange, Intent, Observation, Snapshot, Usage
from deeppilot.frontends.export import FORMATS, export, format_for
from deeppilot.frontends.render.text import visible
from deeppilot.session.saved import find_session
from tests.support.story import tell

HOSTILE = """</title></pre></style><script>document.title = "ran"</script><img src="pixel.png" onerror="alert(1)">
``` ![x](pixel.png) [y](javascript:alert(1)) &#x202e; " onclick="alert(1)
````
# escaped\r<b>\x1b[2J\u202e\ud800"""
PIECES = st.sampled_from(["`", "```", "~~~", "\n", "\r", "\t", " ", "> ", "\\", "<i>", "![a](b)", "[a]: b", "|", "x"])
TAGS = "html head meta title style body header main section div span p h1 h2 dl dt dd details summary pre b"
CHARTS = "figure figcaption svg a rect"
PROSE = "code blockquote table thead tbody tr th td ul li br"


@pytest.fixture
async def story(root, standin):
    return await tell(root, standin)


def saying(text):
    """A session that has `text` in every place where outside text can be."""

    def step(key):
        call = Call(text, text, json.dumps({text: text}), key)
        return [
            e.Reply(1, text, text, (call,), usage=Usage(10, 5, 3), cost={"USD": 0.1}, seconds=1, model=text),
            e.CallPrepared(key, Intent(text, "command", text, command=text)),
            e.CallStarted(key, text),
        ]

    changes = (FileChange(text, "modified", f"+{text}"),)
    result = e.CallFinished("1.1", Observation(text, "failed", text), changes=changes)
    events = [
        *(e.SessionStarted(text, text), e.Titled(text), e.Prefix(text, text, "high", text, ()), e.TurnStarted(1)),
        e.UserMessage(text, (Attachment(text, text),)),
        *step("1.1"),
        *(e.Nested("1.1", event) for event in (*step("1.1/1.1"), replace(result, key="1.1/1.1"))),
        *(result, e.Note(text), e.Notice(text), e.Compacted(9, summary=text), e.TurnEnded(1, "error", text)),
        e.Restored("undo", Snapshot(), Snapshot(), changes),
    ]
    return [replace(event, seq=number) for number, event in enumerate(events, 1)]


def texts(page, selector):
    return [element.text_content() for element in page.xpath(selector)]


def test_format_follows_the_ending():
    names = ["a.HTML", "a.htm", "a.json", "a.atif.json", "a.md", "json", ""]
    assert [format_for(name) for name in names] == ["html", "html", "json", "atif", "md", "md", "md"]
    with pytest.raises(ValueError, match="one of md, json, html, atif"):
        export([], "pdf", "USD")


def test_markdown_tells_the_story_in_order(story):
    document, position = export(story, "md", "CNY"), 0
    for piece in (
        *("## Turn 1", "### Step 1", "¥", "reproduce the failure", "read prices.py", "ValueError"),
        *("**Subagent**", "> A search will do.", "### Step 3", "`approved by mode yolo`", "-    return float("),
        *("thousands separators", "## Turn 2", "+- 价格支持千位分隔符", "git push · denied"),
    ):
        position = document.index(piece, position)


def test_json_holds_every_event_and_the_totals(story):
    document = json.loads(export(story, "json", "USD"))
    assert tuple(codec.decode(json.dumps(record)) for record in document["events"]) == story
    ends = [event for event in story if isinstance(event, e.TurnEnded)]
    assert document["cost"] == pytest.approx(sum(end.cost["USD"] for end in ends))
    assert (document["steps"], document["files_changed"]) == (9, ["prices.py", "CHANGES.md"])


def test_page_nests_subagents_shows_diffs_and_links_its_timeline(story):
    page = html.fromstring(export(story, "html", "USD"))
    steps = page.xpath("//main/details[@class='step']")
    assert [len(step.xpath(".//details[@class='step']")) for step in steps] == [0, 2, 0, 0, 0, 0, 0]
    assert texts(page, "//span[@class='removed']") == ['-    return float(text.lstrip("$"))']
    assert texts(steps[5], ".//span[@class='added']") == ["+- 价格支持千位分隔符"]
    assert texts(page, "//strong") == ["thousands separators"]
    assert texts(page, "//figcaption/b") == ["Time", "Tokens", "Cost"]
    assert page.xpath("//a/@href") == [f"#{anchor}" for anchor in page.xpath("//@id")] * 3
    assert len(page.xpath("//@id")) == 7 and not page.xpath("//@style")


def test_atif_pairs_calls_with_results_and_embeds_subagents(story):
    rewind = e.Rewound(next(event.seq for event in story if isinstance(event, e.TurnEnded)), seq=story[-1].seq + 1)
    document = json.loads(export([*story, rewind], "atif", "CNY"))
    replies = [step for step in document["steps"] if step["source"] == "agent"]
    assert [call["function_name"] for call in replies[0]["tool_calls"]] == ["read", "bash"]
    assert [result["extra"]["status"] for result in replies[0]["observation"]["results"]] == ["ok", "failed"]
    assert [step["extra"].get("rewound", False) for step in replies] == [False] * 5 + [True] * 2
    (child,) = document["subagent_trajectories"]
    (reference,) = replies[1]["observation"]["results"][0]["subagent_trajectory_ref"]
    assert reference["trajectory_id"] == child["trajectory_id"]
    assert child["steps"][-1]["message"] == "Only the checkout form calls it."
    own = sum(step["metrics"]["cost_usd"] for step in replies)
    assert document["final_metrics"]["total_cost_usd"] == pytest.approx(own + child["final_metrics"]["total_cost_usd"])


def test_a_log_cut_anywhere_or_short_of_any_record_is_exported(story):
    for place in range(len(story)):
        for events in (story[:place], story[:place] + story[place + 1 :]):
            documents = {format: export(events, format, "USD") for format in FORMATS}
            assert len(json.loads(documents["json"])["events"]) == len(events)
            assert json.loads(documents["atif"])["steps"]


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_code_reaches_a_terminal(format):
    document = export(saying("\x1b[2J\x9b\ud800"), format, "USD")
    assert visible(document) == document


@settings(max_examples=60)
@given(st.just(HOSTILE) | st.lists(PIECES, max_size=12).map("".join))
def test_outside_text_never_becomes_markup(text):
    def outside_code(said):
        tokens = MarkdownIt("gfm-like").parse(export(saying(f"x{said}x"), "md", "USD"))
        inline = [[(child.type, child.type == "text" and child.content) for child in t.children or ()] for t in tokens]
        return [(token.type, token.level) for token in tokens], inline

    assert outside_code(text) == outside_code("")
    page = html.fromstring(export(saying(text), "html", "USD"))
    for answer in page.xpath("//div[@class='prose']"):
        assert {element.tag for element in answer.iterdescendants()} <= {"p", "pre", "h1", "h2", *PROSE.split()}
        answer.clear()
    assert {element.tag for element in page.iter()} <= {*TAGS.split(), *CHARTS.split()}
    assert set(page.xpath("//@href")) == {"#step-1"} and not page.xpath("//@src | //@onclick")


def test_an_answer_nested_too_deeply_to_lay_out_is_kept_as_text():
    page = html.fromstring(export([e.Reply(1, text="> " * 40 + "deep down")], "html", "USD"))
    assert "deep down" in page.text_content()


def test_policy_allows_only_the_pages_own_style():
    page = html.fromstring(export(saying(HOSTILE), "html", "USD"))
    digest = base64.b64encode(hashlib.sha256(page.find(".//style").text.encode()).digest()).decode()
    assert page.xpath("//meta[@http-equiv='Content-Security-Policy']/@content") == [
        f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    ]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_keeps_text_as_text_and_enforces_the_policy(tmp_path):
    # A script that had got past the escaping: the policy must stop it, and find nothing else to refuse.
    planted = export(saying(HOSTILE), "html", "USD").replace("</body>", "<script>document.title='ran'</script></body>")
    (file := tmp_path / "page.html").write_text(planted, "utf-8")
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    options = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet), "--enable-logging=stderr"]
    options += [f"--user-data-dir={tmp_path / 'profile'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    done = subprocess.run(["chromium", *options, "--dump-dom", file.as_uri()], capture_output=True, timeout=150)
    page = html.fromstring(done.stdout.decode())
    assert page.find(".//title").text.startswith("</title></pre></style><script>")
    assert len(page.xpath("//script")) == 1 and not page.xpath("//img")
    (refusal,) = [line for line in done.stderr.decode().splitlines() if "Content Security Policy" in line]
    assert "inline script" in refusal


async def test_command_reads_an_open_session_and_leaves_its_log_alone(root, workspace, standin, cli):
    standin.script("你好")
    async with Session(root) as session:
        await session.run("greet me")
        log = find_session(workspace, None).path
        log.write_bytes(torn := log.read_bytes().replace(b'"turn_started"', b"damage") + b'{"type":"rep')
        printed = cli("export", session.id[:4])
        assert (printed.returncode, printed.stderr) == (0, "The log is damaged, so the export lacks 1 record.\n")
        assert "```markdown\n你好\n```" in printed.stdout
        assert cli("export", "-o", "out/page.html").returncode == 0
        assert (root / "out/page.html").read_text().startswith("<!doctype html>")
        onto_log = cli("export", "-o", str(log))
        assert onto_log.returncode == 2 and "own records" in onto_log.stderr
        onto_folder = cli("export", "-o", "out")
        assert onto_folder.returncode == 1 and "out cannot be written" in onto_folder.stderr
        assert log.read_bytes() == torn
