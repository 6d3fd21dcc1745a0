"""The files that a message names."""

import shlex

import pytest

from deeppilot import events
from deeppilot.workspace.files.mentions import named_files
from tests.support.events import notices, of

SHOT = "Screen Shot 9.41\u202fAM.png"
FILES = [
    "订单.py",
    "文档/需求.md",
    "package.json",
    "web/package.json",
    "web/a.ts",
    "it's (1).txt",
    "cafe\u0301.md",
    SHOT,
]


@pytest.fixture
def named(root):
    for name in FILES:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("x\ny\n")
    return lambda text: named_files(text, root, root / "web")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("比较@订单.py和@文档/需求.md", ["订单.py", "文档/需求.md"]),
        ("看＠订单.py，还有＠文档/需求.md。", ["订单.py", "文档/需求.md"]),
        ("@订单.py\u3000@package.json.", ["订单.py", "package.json"]),
        ("(@./package.json, @../package.json, @a.ts)", ["web/package.json", "package.json", "web/a.ts"]),
        (r"@it\'s\ \(1\).txt", ["it's (1).txt"]),
        ("@caf\u00e9.md @pack\u200bage.json @ｐackage.json", ["cafe\u0301.md", "package.json", "package.json"]),
        ('@"Screen Shot 9.41 AM.png" @Screen Shot 9.41 AM.png?', [SHOT, SHOT]),
        ("me@package.json, 张三@example.com, `@x`, a @ b\n@property\ndef f(): ...\n@app.get('/')", []),
    ],
)
def test_mentions(named, root, text, names):
    found = named(text)
    assert [mention.path for mention in found.mentions] == [root / name for name in names]
    assert not found.missing


def test_ranges_and_missing_files(named):
    found = named('@订单.py:1-2和@"package.json":2 @"package.json:1" @missing, @./订单.py @package.json5 ＠没有.md')
    assert [mention[1:] for mention in found.mentions] == [(1, 2), (2, 2), (1, 1)]
    assert found.missing == ["@missing", "@./订单.py", "@package.json5", "＠没有.md"]


@pytest.mark.parametrize("name", [SHOT, "it's (1).txt"])
def test_a_path_as_terminals_write_a_dropped_file(named, root, name):
    path = root / name
    escaped = "".join(f"\\{char}" if char in " '()" else char for char in str(path))
    for written in (escaped, shlex.quote(str(path)), f'"{path}"', path.as_uri()):
        assert named(f"{written} what is this?").dragged == named(f"看{written}吧").dragged == [path], written
        found = named(f"see @{written} now")
        assert ([mention.path for mention in found.mentions], found.dragged) == ([path], []), written


def test_a_path_that_is_only_spoken_of_is_not_attached(named, root):
    text = f'Fix {root}/package.json.\n  File "{root}/it\'s (1).txt", line 1\nhttp://x{root}/{SHOT}\n```\n{root}/{SHOT}'
    assert named(text).dragged == []


async def test_what_cannot_be_attached_is_told_and_the_message_still_goes(turn, standin, root):
    (root / "my key.pem").write_text("hunter2")
    (root / "my notes").write_text("hello")
    standin.script("ok")
    seen = await turn(rf"{root}/my\ key.pem {root}/my\ notes @missing")
    assert [each.name for each in of(seen, events.UserMessage)[0].attachments] == ["my notes"]
    assert "Only the name of my key.pem" in notices(seen) and "@missing names no file" in notices(seen)
