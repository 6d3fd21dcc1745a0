import base64
import os
import re
import tracemalloc

import pytest

from deeppilot.core.ports import ToolError
from deeppilot.tools.read import ReadTool
from deeppilot.workspace.files.opening import WHOLE_BYTES, fingerprint
from deeppilot.workspace.files.pages import PAGE_BYTES
from deeppilot.workspace.files.reading import IMAGE_BYTES, attach
from deeppilot.workspace.files.seen import in_part
from tests.support.standin import Say, call
from tests.support.tools import Caller

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.fixture
def read(workspace):
    async def run(file_path, images=True, **arguments):
        return await Caller()(ReadTool(workspace, lambda: images), file_path=file_path, **arguments)

    return run


async def test_a_range_says_how_to_go_on(read, root):
    (root / "f").write_text("a\nb\fc\u2028d\n\ne")
    assert (await read("f")).text == "1\ta\n2\tb\fc\u2028d\n3\t\n4\te"
    page = await read("f", offset=3, limit=1)
    assert page.text == "3\t\n[Lines 3-3 of 4. Continue with offset=4.]"
    assert page.seen == {str(root / "f"): in_part(fingerprint(root / "f"))}
    assert (await read("f", offset=-1)).text == "4\te"
    with pytest.raises(ToolError, match="past the end: the file has 4 lines"):
        await read("f", offset=5)


async def test_pages_add_up_to_the_file(read, root):
    lines = [f"{n} " + "好" * (n % 40) for n in range(5000)]
    (root / "f").write_text("\n".join(lines) + "\n")
    seen, offset = [], 1
    while offset:
        text = (await read("f", offset=offset)).text
        assert len(text.encode()) < PAGE_BYTES + 100
        seen += re.findall(r"(?m)^\d+\t(.*)", text)
        offset = (found := re.search(r"offset=(\d+)", text)) and int(found[1])
    assert seen == lines


async def test_all_of_a_long_line_can_be_reached(read, root):
    line = "".join(f"{n}好," for n in range(20_000))
    (root / "f").write_text(f"{line}\nnext\n")
    text, seen = (await read("f")).text, ""
    assert text.endswith("\n2\tnext")
    while found := re.match(r"1\t(.*)… \[[\d,]+ more characters: read with offset=1, column=(\d+)", text):
        seen += found[1]
        text = (await read("f", offset=1, column=int(found[2]))).text
    assert seen + text.split("\n")[0][2:] == line


async def test_a_huge_file_is_never_loaded(read, root):
    with (root / "log").open("wb") as file:
        file.write(b"an entry of the log\n" * 60_000)
        file.seek(3 * WHOLE_BYTES)
        file.write(b"\nthe end\n")
    tracemalloc.start()
    try:
        first, last = await read("log", limit=2), await read("log", offset=60_002)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "[Lines 1-2 of a file of 60,000,009 bytes." in first.text
    assert last.text == "60002\tthe end"
    assert first.seen == {str(root / "log"): in_part(fingerprint(root / "log"))}
    assert peak < WHOLE_BYTES


async def test_empty_things_and_folders(read, root):
    (root / "src").mkdir()
    (root / "a\nb").touch()
    (root / "link").symlink_to("gone")
    assert (await read(".")).text == "a\\nb\nlink -> gone\nsrc/"
    assert (await read(".", offset=2, limit=1)).text == "link -> gone\n[Entries 2-2 of 3. Continue with offset=3.]"
    assert (await read("src")).text == "[The folder is empty.]"
    assert (await read("a\nb")).text == "[The file is empty.]"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("program", "binary file of 1,024 bytes, not text: line 1 holds a NUL"),
        ("pipe", "named pipe"),
        ("loop", "is a link|symbolic links"),
        ("program/x", "Not a directory"),
        ("porgram", "does not exist. Similar names in its folder: program"),
        ("a\0b", "no path can"),
        ("n" * 300, "too long"),
    ],
)
async def test_short_refusals(read, root, name, message):
    (root / "program").write_bytes(bytes(range(256)) * 4)
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to("loop")
    with pytest.raises(ToolError, match=message):
        await read(name)


async def test_the_plan_tells_nothing_and_binds_the_target(workspace, root, tmp_path):
    (root / "link").symlink_to("missing")
    action = await ReadTool(workspace, bool).prepare({"file_path": "link"}, Caller().context())
    assert (action.intent.kind, action.intent.paths) == ("read", (str(root / "missing"),))
    (root / "missing").symlink_to(tmp_path / "gitconfig")
    with pytest.raises(ToolError, match="leads somewhere else"):
        await action.run()


@pytest.mark.parametrize(
    ("kind", "data"),
    [("png", PNG), ("jpeg", b"\xff\xd8\xff\xe0\0"), ("gif", b"GIF89a\1\0\1\0"), ("webp", b"RIFF\n\0\0\0WEBPVP8 ")],
)
async def test_images_are_told_by_their_content(read, root, kind, data):
    (root / "shot").write_bytes(data)
    assert (await read("shot")).images[0].image == f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    with pytest.raises(ToolError, match="does not take images"):
        await read("shot", images=False)
    (root / "shot").write_bytes(data + bytes(IMAGE_BYTES))
    with pytest.raises(ToolError, match="the limit is 20,000,000"):
        await read("shot")


def test_attach(workspace, root):
    (root / "f").write_bytes("一\r\n二\r\n三个文件\r\n".encode("gbk"))
    (root / "a.png").write_bytes(PNG)
    assert attach(workspace, root / "f", None, None).text == "1\t一\n2\t二\n3\t三个文件"
    part = attach(workspace, root / "f", 2, 3)
    assert (part.name, part.text) == ("f:2-3", "2\t二\n3\t三个文件")
    assert attach(workspace, root, None, None).text == "a.png\nf"
    assert attach(workspace, root / "a.png", None, None).image.startswith("data:image/png")
    with pytest.raises(ToolError, match="ends before it starts"):
        attach(workspace, root / "f", 3, 2)


async def test_pages_have_no_holes_in_a_small_window(turn, standin, root):
    (root / "f").write_text("".join(f"line {n} {'好' * 20}\n" for n in range(1, 3001)))
    standin.pages["/models"] = {"data": [{"id": "deepseek-flash", "context_window": 24_576}]}
    standin.script(
        call("read", file_path="f"), Say(calls=[("read", {"file_path": "f"}), ("grep", {"pattern": "好"})]), "ok"
    )
    await turn()
    for text in standin.observations:
        *rows, footer = text.split("\n")
        assert [int(re.search(r"line (\d+)", row)[1]) for row in rows] == list(range(1, len(rows) + 1))
        assert re.search(rf"(Lines|Matches) 1-{len(rows)} ", footer) and len(rows) > 20


async def test_a_name_is_found_by_its_look_where_just_one_fits(read, root):
    (root / "cafe\u0301").mkdir()
    for name in ("cafe\u0301/9.41\u202fAM.txt", "a\u00a0b", "a\u202fb"):
        (root / name).write_text("x")
    text = (await read("caf\u00e9/9.41 AM.txt")).text
    assert text.endswith("\\u202fAM.txt]\n1\tx")
    with pytest.raises(ToolError, match="does not exist"):
        await read("a b")


async def test_a_path_without_its_first_folders_shows_the_one_file_that_fits(turn, standin, root):
    for name in ("pkg/engine/stack.py", "pkg/a/util.py", "pkg/b/util.py", "pkg/private.txt"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text\n")
    standin.script(
        Say(calls=[("read", {"file_path": name}) for name in ("engine/stack.py", "util.py", "private.txt")]), "ok"
    )
    await turn(deny=["read(pkg/private.txt)"])
    one, several, forbidden = standin.observations
    assert "engine/stack.py does not exist. Only pkg/engine/stack.py" in one and one.endswith("\n1\ttext")
    assert several.endswith("Elsewhere: pkg/a/util.py, pkg/b/util.py")
    assert forbidden.endswith("Elsewhere: pkg/private.txt")
