"""`edit` and `write`."""

import asyncio
import json
import os
import re

import pytest

from deeppilot.core.masking import MASK
from deeppilot.core.ports import ToolError
from deeppilot.tools.edit import EditTool
from deeppilot.tools.glob import GlobTool
from deeppilot.tools.grep import GrepTool
from deeppilot.tools.read import ReadTool
from deeppilot.tools.write import WriteTool
from deeppilot.workspace.files.opening import WHOLE_BYTES, fingerprint
from tests.support.tools import Caller


class OneFile:
    def __init__(self, workspace):
        self.workspace, self.call, self.name = workspace, Caller(), "f.txt"

    @property
    def path(self):
        return self.workspace.root / self.name

    async def open(self, data, name="f.txt"):
        self.name = name
        self.path.write_bytes(data)
        return await self.read()

    async def read(self):
        return (await self.call(ReadTool(self.workspace, lambda: False), file_path=self.name)).text

    async def edit(self, old, new, **more):
        return await self.call(EditTool(self.workspace), file_path=self.name, old_string=old, new_string=new, **more)

    async def write(self, content):
        return await self.call(WriteTool(self.workspace), file_path=self.name, content=content)

    async def prepare(self, content):
        return await WriteTool(self.workspace).prepare(
            {"file_path": self.name, "content": content}, self.call.context()
        )


@pytest.fixture
def file(workspace):
    return OneFile(workspace)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"foo\r\nbar\r\n", "foo\nbar", "a\nb\nc", b"a\r\nb\r\nc\r\n"),
        (b"foo\r\nbar\r\n", "foo\r\nbar", "a\r\nb", b"a\r\nb\r\n"),
        (b"foo\nbar\n", "foo\r\nbar", "a\r\nb", b"a\nb\n"),
        (b"foo\rbar\r", "foo\nbar", "a\nb\nc", b"a\rb\rc\r"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\nc\r\nd\n", "b", "x\ny", b"a\r\nx\ny\nc\r\nd\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD\nE", b"A\r\nb\nc\r\nD\nE\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc\n", "x\ny\nz\n", b"x\r\ny\nz\r\n"),
        (b"50%\r99%\nend\n", "end", "done", b"50%\r99%\ndone\n"),
        (b"a=1\n# \x99\n", "a=1", "a='好'", "a='好'\n# ".encode() + b"\x99\n"),
        (b"a \x99 b\n", "a \ufffd b", "c \ufffd d", b"c \x99 d\n"),
        (b"a \x99 b\n", "a \ufffd b", "c", b"c\n"),
        (b"\xff\xfea\0\n\0\0\xd8b\0!", "a", "c", b"\xff\xfec\0\n\0\0\xd8b\0!"),
        (
            'p("他说“好”")\np("他说"好"")'.encode(),
            "“好”",
            "“ｅ\u0301’”",
            'p("他说“ｅ\u0301’”")\np("他说"好"")'.encode(),
        ),
        (b"a\n", "a", r"\1 $& \n", b"\\1 $& \\n\n"),
        (b"# coding: gbk\nx\n", "x", "'好'", "# coding: gbk\n'好'\n".encode("gbk")),
    ],
)
async def test_only_what_was_meant_changes(file, before, old, new, after):
    await file.open(before)
    await file.edit(old, new)
    assert file.path.read_bytes() == after


@pytest.mark.parametrize(
    ("encoding", "bom", "old", "new"),
    [
        *((name, "\ufeff", "你好", "再见😀") for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le")),
        ("utf-16-le", "", "你好", "再见"),
        ("gbk", "", "计算总价", "计算折扣"),
        ("shift_jis", "", "表示する", "ソート"),
        ("big5", "", "讀取設定", "寫入檔案"),
        ("cp1252", "", "café", "thé"),
    ],
)
async def test_encoding_bom_and_line_ends_are_kept(file, encoding, bom, old, new):
    assert await file.open(f"{bom}x = 1\r\n# {old}\r\n".encode(encoding)) == f"1\tx = 1\n2\t# {old}"
    await file.edit(old, new)
    assert file.path.read_bytes() == f"{bom}x = 1\r\n# {new}\r\n".encode(encoding)
    await file.write(f"# {old}\ny\nz\n")
    assert file.path.read_bytes() == f"{bom}# {old}\r\ny\r\nz\r\n".encode(encoding)


@pytest.mark.parametrize(
    ("data", "old", "new", "message"),
    [
        ("x # 中文注释".encode("gbk"), "x", "😀", "gbk, cannot hold '😀' .U.1F600 GRINNING FACE"),
        ("x # こんにちは".encode("cp932"), "x", "한", "cannot hold '한'"),
        ("x # こんにちは、設定".encode("euc_jp"), "x", "¥", "YEN SIGN"),
        (b"x \x99", "x", "\udc99", "U.DC99"),
        (b"a\x81 \x99\n" + "中文".encode() * 4, "a\ufffd \ufffd", "b\ufffdc", "Keep all of them or none"),
        (b"x\ny\nx\n", "x", "z", "occurs 2 times, at lines 1, 3"),
        (b"aaa", "aa", "b", "occurs 2 times"),
        (b"\tx\n\tx\n", "    x", "    y", "closest text"),
        (b"one\ntotal = price * count\n", "total = price*amount", "", "closest text is:\n1\tone\n2\ttotal = price"),
        (b"-\n" * 50 + b"def f():\n    go(1)\n", "def f():\n    go()\n", "", "51\tdef f.*\n52\t    go"),
        ("p(“你好”)\np(“你好”)".encode(), 'p("你好")', "", "nearly matches at lines 1, 2"),
        (b"if a:\n    b\nc = 2\n", "if a:\n    b\n    c = 2", "", "Line 3 differs in its indentation"),
        (b"total = a+b\n", "total = a + b", "", "Line 1 differs in the white space inside"),
        ("total = a\u200b + b\n".encode(), "total = a + b", "", "invisible.*U.200B"),
        (b"1\tann\n2\tbob\n", "7\tbob", "7\tx", "not found"),
        (b"foobar\n", "foo ", "x", "not found"),
        (b"a\nb\n", "    a\n    b", "a\n    b", "not found"),
        (b"a = 10\nb = 22\n", "a = 10\nb = 33", "", "changed. The closest"),
        (b"abc\n", "zzzz", "", "Nothing like it"),
        (b"x", "x", "x", "are the same"),
        (b"x", "", "y", "old_string is empty"),
        (b"key = 1", "1", MASK, "stands for a key"),
        (b"key = sk-1", f"key = {MASK}", "", "stands for a key"),
    ],
)
async def test_a_refused_edit_names_the_cause_and_changes_nothing(file, data, old, new, message):
    await file.open(data)
    with pytest.raises(ToolError, match=message):
        await file.edit(old, new)
    assert file.path.read_bytes() == data


@pytest.mark.parametrize("unit", ["  ", "    ", "        "])
async def test_spaces_match_tabs(file, unit):
    await file.open(b"if a:\n\tif b:\n\t\tgo()\n")
    done = await file.edit(f"{unit}if b:\n{unit * 2}go()", f"{unit}if c:\n{unit * 2}go()\n{unit}stop()")
    assert file.path.read_bytes() == b"if a:\n\tif c:\n\t\tgo()\n\tstop()\n"
    assert "the file has tabs" in done.text


async def test_tabs_match_spaces(file):
    await file.open(b"if a:\n    go()\n")
    await file.edit("\tgo()", "\tgo()\n\tstop()")
    assert file.path.read_bytes() == b"if a:\n    go()\n    stop()\n"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a = 1  \nb = 2\n", "a = 1\nb = 2", "a = 1\nb = 3", "a = 1  \nb = 3\n"),
        ("a = 1\nb = 2\n", "a = 1 \nb = 2 \n", "a = 1 \nc\n", "a = 1\nc\n"),
        ("a\n    \nb\n", "a\n\nb", "a\n\nc", "a\n    \nc\n"),
        ('p("他说“好”", x)\n', 'p("他说"好""', 'p("她说"不""', 'p("她说“不”", x)\n'),
        ("It’s 5\u00a0km – go\n", "It's 5 km - go", "It's 6 km - go on\nx['k']", "It’s 6\u00a0km – go on\nx['k']\n"),
        ('say("hi")\n', "say(“hi”)", "say(“bye”)", 'say("bye")\n'),
        (
            "  f\n    if a:\n        b\n",
            "if a:\n    b\n",
            "if c:\n    b\n\nd\n",
            "  f\n    if c:\n        b\n\n    d\n",
        ),
        ("if a:\n    b\n", "    if a:\n        b", "    if a:\n        b\n        c", "if a:\n    b\n    c\n"),
        (
            "f\n    if a:\n        b\n",
            "f\n  if a:\n    b",
            "f\n  if a:\n    c\n  d",
            "f\n    if a:\n        c\n    d\n",
        ),
        ("f\n    a \n    b\n", "a\n    b", "z\n    b\n    c", "f\n    z \n    b\n    c\n"),
        ("f\n\t\ta\n\t\t\tb\n", "a\n    b", "a\n    b\n    c", "f\n\t\ta\n\t\t\tb\n\t\t\tc\n"),
        ("a\nb\n", "1\ta\n2\tb", "1\ta\n2\tc", "a\nc\n"),
        ("a\n  b\n", "x/f.js-1-a\nx/f.js:2:  b", "a\n  c", "a\n  c\n"),
        ("a\nb\n", "2:b", "2:c", "a\nc\n"),
        ("a\nb", "b\n", "c\n", "a\nc"),
    ],
)
async def test_a_unique_near_match_is_applied_in_the_style_of_the_file(file, before, old, new, after):
    await file.open(before.encode())
    told = (await file.edit(old, new)).text
    assert file.path.read_text() == after
    assert told.endswith("It now reads:\n" + await file.read())


async def test_only_a_result_that_could_surprise_shows_the_new_lines(file):
    await file.open(b"def f(a):\n    if a:\n        return 1\n    max = 2\n")
    assert (await file.edit("f(a)", "f(a, b)")).text == "Changed f.txt (+1 −1)."
    assert "\n3\t        log()\n4\t    return 1\n" in (await file.edit("    return 1", "    log()\n    return 1")).text
    assert "5\t    may = 2" in (await file.edit("x = 2", "y = 2")).text


async def test_several_edits_are_made_in_order_or_not_at_all(file):
    await file.open(b"a b\n")
    edits = [{"old_string": old, "new_string": new} for old, new in ("ac", "cd", "xy")]
    with pytest.raises(ToolError, match="Edit 3 of 3: old_string was not found"):
        await file.edit("", "", edits=edits)
    await file.edit("", "", edits=edits[:2])
    assert file.path.read_bytes() == b"d b\n"


async def test_replace_all(file):
    await file.open(b"x x\r\nx\n")
    assert "3 occurrences" in (await file.edit("x", "a\nb", replace_all=True)).text
    assert file.path.read_bytes() == b"a\r\nb a\r\nb\r\na\nb\n"


async def test_new_files_are_written_as_given(file):
    file.name = "a/b/run.bat"
    with pytest.raises(ToolError, match="does not exist"):
        await file.edit("x", "y")
    assert (await file.edit("", "好\r\n")).text == "Created a/b/run.bat (+1 −0)."
    assert file.path.read_bytes() == "好\r\n".encode()
    assert file.call.seen == {str(file.path): fingerprint(file.path)}


async def test_approval_shows_the_real_target_and_the_diff(file, root):
    await file.open(b"a\nb\n", "run.sh")
    file.path.chmod(0o755)
    file.name = "link"
    file.path.symlink_to("run.sh")
    action = await file.prepare("a\nc\nd\n")
    assert (action.intent.title, action.intent.paths) == ("run.sh (through link) +2 −1", (str(root / "run.sh"),))
    assert action.intent.diff == "@@ -1,2 +1,3 @@\n a\n-b\n+c\n+d"
    assert file.path.read_bytes() == b"a\nb\n"
    await action.run()
    assert file.path.is_symlink() and file.path.read_bytes() == b"a\nc\nd\n" and os.access(file.path, os.X_OK)


async def test_a_file_that_may_not_be_read_is_neither_changed_nor_quoted(file):
    file.path.write_text("password = hunter2\n")
    for attempt in (file.edit("password = x", "y"), file.edit("hunter2", "y"), file.edit("", "y"), file.write("y")):
        with pytest.raises(ToolError, match=r"^f.txt exists, and you have not read it. Read it first.$"):
            await attempt


async def test_a_save_makes_the_read_stale_and_a_touch_does_not(file):
    await file.open(b"a\n")
    os.utime(file.path, (1, 1))
    await file.edit("a", "b")
    status = file.path.stat()
    file.path.write_bytes(b"c\n")
    os.utime(file.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(ToolError, match="changed since you read it"):
        await file.write("d\n")
    await file.read()
    await file.write("d\n")
    assert file.path.read_bytes() == b"d\n"


@pytest.mark.parametrize("meanwhile", ["saved", "created", "linked"])
async def test_a_change_during_the_approval_is_kept(file, root, meanwhile):
    if meanwhile != "created":
        await file.open(b"theirs" if meanwhile == "linked" else b"old")
    action = await file.prepare("ours")
    if meanwhile == "linked":
        file.path.rename(root / "other")
        file.path.symlink_to("other")
    file.path.write_bytes(b"theirs")
    with pytest.raises(ToolError, match="Read it again"):
        await action.run()
    assert file.path.read_bytes() == b"theirs"


async def test_a_cancelled_write_is_over_when_it_returns(file, root):
    task = asyncio.ensure_future((await file.prepare("x" * 2_000_000)).run())
    while await asyncio.sleep(0) or task.cancel():
        pass
    await asyncio.wait([task])
    assert [(each.name, each.stat().st_size) for each in root.iterdir()] == [("f.txt", 2_000_000)]


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [("a.py", "\nx = (1)\n", "Python.*line 2"), ("a.json", '{"a":\n1}', "JSON.*line 2"), ("a.toml", "a = 1", "TOML")],
)
async def test_broken_syntax_is_reported_once(file, name, text, warning):
    await file.open(b"\xef\xbb\xbf" + text.encode(), name)
    assert "Warning" not in (await file.edit("1", "2")).text
    assert re.search(warning, (await file.edit("2", "[2")).text)
    assert "Warning" not in (await file.edit("2", "3")).text


async def test_files_that_cannot_be_changed(file):
    await file.open(b"a")
    file.path.chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        await file.write("b")
    file.name = "large"
    with file.path.open("wb") as large:
        large.truncate(WHOLE_BYTES + 1)
    with pytest.raises(ToolError, match="too large"):
        await file.write("b")
    file.name = "pipe"
    os.mkfifo(file.path)
    with pytest.raises(ToolError, match="named pipe"):
        await file.write("b")


def test_the_specs_are_small(workspace):
    tools = [ReadTool(workspace, bool), *(tool(workspace) for tool in (WriteTool, EditTool, GlobTool, GrepTool))]
    specs = [{"name": t.name, "description": t.spec.description, "parameters": t.spec.parameters} for t in tools]
    assert len(json.dumps(specs)) <= 2200
    assert list(specs[0]["parameters"]["properties"]) == ["file_path", "offset", "limit"]
