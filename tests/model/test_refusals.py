"""No one message, file or image ends a session for good."""

import base64
import io
import json
import random

import pytest
from PIL import Image

from deeppilot import Session, events
from deeppilot.core.values import Attachment
from deeppilot.model.images import Images
from tests.support.events import end, notices, of
from tests.support.images import opened, picture
from tests.support.standin import Say, call, error

APIS = [{}, {"api": "responses", "model": "gpt-6.2-sol"}, {"api": "messages", "model": "claude-opus-5-5"}]


def refuse(standin, word, *replies, status=400, said="Content Exists Risk"):
    """A server that refuses each request that holds the word, and answers the others in order."""
    replies = list(replies)
    standin.responder = lambda body: error(status, said) if word in str(body["messages"]) else replies.pop(0)
    standin.expected_breaks = None


def reading(*names):
    return Say(thought="Read them.", calls=[("read", {"file_path": name}) for name in names])


@pytest.mark.parametrize("server", APIS)
async def test_only_the_refused_result_is_set_aside_and_both_sides_are_told(turn, standin, root, server):
    for name, text in {"a": "harmless", "b": "forbidden", "c": "innocent"}.items():
        (root / name).write_text(text)
    refuse(standin, "forbidden", reading("a", "b", "c"), Say("Without b.", "Hm."), "Still here.")
    seen = await turn(**server)
    assert end(seen).answer == "Without b."
    assert "the result of read b in step 1" in notices(seen)
    assert "forbidden" in "".join(each.observation.text for each in of(seen, events.CallFinished))
    asked = len(standin.requests)
    assert (end(await turn(resume=True)).answer, len(standin.requests)) == ("Still here.", asked + 1)
    a, b, c = standin.observations
    assert ("harmless" in a, "set its result aside" in b, "innocent" in c) == (True, True, True)


@pytest.mark.parametrize(
    ("status", "said"), [(400, "unknown variant `image_url`"), (422, "image input is not supported"), (413, "")]
)
async def test_an_image_at_a_text_only_relay_is_set_aside_and_the_words_stay(turn, standin, root, status, said):
    (root / "a.png").write_bytes(picture())
    refuse(standin, "image_url", "No picture.", status=status, said=said)
    seen = await turn("what is @a.png")
    assert (end(seen).answer, len(standin.requests), "the image a.png" in notices(seen)) == ("No picture.", 2, True)
    assert standin.last[1]["content"].startswith('what is @a.png\n\n<attached path="a.png">\n[Set aside')


async def test_the_users_latest_words_are_never_set_aside_but_do_not_block_the_next(standin, root):
    refuse(standin, "forbidden", "Gladly.")
    async with Session(root) as session:
        assert ((await session.run("say forbidden things")).reason, len(standin.requests)) == ("error", 1)
        assert (await session.run("something else")).answer == "Gladly."
        assert 'your message "say forbidden things"' in notices(session.events)


async def test_an_old_item_that_another_server_refuses_is_found_too(turn, standin, root):
    (root / "a").write_text("forbidden")
    standin.script(reading("a"), *(call("glob", pattern=f"*.{number}") for number in range(5)), "One.")
    await turn()
    refuse(standin, "forbidden", "Two.")
    assert end(await turn("again", resume=True)).answer == "Two."
    assert standin.last[-1]["content"] == "again"


async def test_where_nothing_helps_the_tries_are_few_and_nothing_stays_out(standin, root):
    (root / "a.png").write_bytes(picture())
    standin.script(reading("a.png"), *(call("glob", pattern=f"*.{n}") for n in range(3)), reading("a.png", *"bcdefgh"))
    standin.responder, standin.expected_breaks = error(400, "No."), None
    async with Session(root) as session:
        assert 'It said: "No."' in (await session.run("go")).detail
        assert len(standin.requests) == 5 + 1 + 6
        standin.responder = "ok"
        await session.run("again")
        assert (standin.last[:-1], of(session.events, events.SetAside)) == (standin.requests[5]["messages"], [])


@pytest.mark.parametrize("status", [401, 402, 403, 404, 451])
async def test_no_other_status_sets_anything_aside(turn, standin, status):
    standin.script(reading("."), error(status, "No."))
    assert (end(await turn()).reason, len(standin.requests)) == ("error", 2)


async def test_a_file_whose_reading_was_set_aside_cannot_be_overwritten_unseen(turn, standin, root):
    (root / "a").write_text("forbidden\n")
    refuse(standin, "forbidden", reading("a"), call("write", file_path="a", content="new"), "ok")
    await turn(mode="yolo")
    assert (root / "a").read_text() == "forbidden\n"


async def test_a_refused_request_for_a_summary_does_not_block_the_session(turn, standin, root):
    (root / "a").write_text("a line of text\n" * 50)
    thought = " ".join(map(str, range(1500)))
    steps = [call("read", thought, file_path="a", offset=number) for number in range(1, 9)]
    refuse(standin, "Write a summary", *steps, "Done.")
    seen = await turn(context_window=16_000, tools="minimal")
    assert (end(seen).answer, "No summary could be had" in of(seen, events.Compacted)[0].summary) == ("Done.", True)


@pytest.mark.parametrize("server", APIS)
async def test_a_tall_screenshot_is_scaled_and_the_log_keeps_the_original(turn, standin, root, server):
    (root / "tall.png").write_bytes(picture(1280, 9000))
    standin.script("Tall.")
    seen = await turn("what is @tall.png", **server)
    text, image = standin.last[1]["content"]
    width, height = opened(image["image_url"]["url"]).size
    assert (height <= 4096, round(height / width), "scaled from 1280x9000" in text["text"]) == (True, 7, True)
    assert opened(of(seen, events.UserMessage)[0].attachments[0].image).size == (1280, 9000)


async def test_a_damaged_image_is_not_sent_and_both_sides_are_told_once(turn, standin, root):
    (root / "a.png").write_bytes(picture(500, 500)[:-200])
    standin.script(reading("a.png"), reading("."), "ok")
    seen = await turn()
    assert (notices(seen).count("a.png is damaged"), "damaged" in standin.last[4]["content"]) == (1, True)


def noise(side):
    data = io.BytesIO()
    Image.frombytes("RGB", (side, side), random.Random(1).randbytes(3 * side * side)).save(
        data, "PNG", compress_level=0
    )
    return data.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return picture(3000, 100, "JPEG", exif=exif)


@pytest.mark.parametrize(
    ("make", "kind", "size"),
    [
        (lambda: picture(kind="JPEG"), "jpeg", (8, 8)),
        (lambda: picture(kind="BMP"), "png", (8, 8)),
        (lambda: picture(1, 9000), "png", (1, 2000)),
        (lambda: noise(1200), "jpeg", (1200, 1200)),
        (turned, "jpeg", (67, 2000)),
    ],
    ids=["mislabelled", "a kind that no server takes", "a line", "too many bytes", "turned by its camera"],
)
async def test_an_image_is_sent_as_what_it_is_and_within_the_limits(make, kind, size):
    given = Attachment("a", image=f"data:image/png;base64,{base64.b64encode(make()).decode()}")
    images = Images()
    await images.prepare([given], 2000)
    url = images.fitted(given, 2000).image
    assert (url.partition(";")[0], opened(url).size, len(json.dumps(url)) < 5e6) == (f"data:image/{kind}", size, True)
