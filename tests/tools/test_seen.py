"""What the model must have seen, or be allowed to see, before it changes a file."""

import pytest

from tests.support.events import results
from tests.support.standin import call

KEY = "sk-stand-in-0123456789"
MASK = "[key hidden by DeepPilot]"


def write(content):
    return call("write", file_path="f.py", content=content)


def edit(old, new):
    return call("edit", file_path="f.py", old_string=old, new_string=new)


def read(**window):
    return call("read", file_path="f.py", **window)


@pytest.fixture
def path(root):
    (root / "f.py").write_text("a = 1\nb = 2\nc = 3\n")
    return root / "f.py"


@pytest.mark.parametrize("line", ["x{} = 1\n", "x = 1\n"])
async def test_a_write_may_not_drop_the_page_that_was_not_read(turn, standin, path, line):
    lines = [line.format(n) for n in range(3000)]
    path.write_text("".join(lines))
    first_page = write("".join(lines[:2000]))
    standin.script(read(), first_page, read(), first_page, read(offset=2001), first_page, "ok")
    assert results(await turn(mode="edits")) == ["ok", "failed", "ok", "failed", "ok", "ok"]
    assert "1,000 lines, 2001 to 3000" in standin.observations[1]


async def test_an_edit_needs_no_read_but_gives_no_leave_to_write_blindly(turn, standin, path):
    standin.script(edit("a = 1", "a = 5"), write("a = 6\n"), write("a = 6\n"), "ok")
    assert results(await turn(mode="edits")) == ["ok", "failed", "ok"]
    assert standin.observations[1].endswith("\n2\tb = 2\n3\tc = 3")


@pytest.mark.parametrize("look", [call("bash", command="cat f.py"), call("bash", command="cat -n f.py"), None])
async def test_a_command_or_an_attachment_counts_as_seeing(turn, standin, path, look):
    standin.script(*filter(None, [look]), write("z\n"), "ok")
    await turn("go" if look else "see @f.py", mode="yolo")
    assert path.read_text() == "z\n"


@pytest.mark.parametrize("change", ["echo 'mine = 1' >> f.py", "sed -i '$d' f.py"])
async def test_after_a_change_an_exact_edit_applies_and_a_write_waits(turn, standin, path, change):
    look = call("bash", command="cat f.py")
    standin.script(look, read(), call("bash", command=change), write("z\n"), edit("a = 1", "a = 5"), "ok")
    assert results(await turn(mode="yolo"))[3:] == ["failed", "ok"]
    assert "changed since" in standin.observations[3] and "1\ta = 5" in standin.observations[4]


async def test_a_changed_file_that_was_printed_again_can_be_written(turn, standin, path):
    standin.script(read(), call("bash", command="sed -i s/1/9/ f.py; cat f.py"), write("z\n"), "ok")
    assert results(await turn(mode="yolo")) == ["ok"] * 3


@pytest.mark.parametrize("guard", ["deny", "ask", "hook", "asking hook"])
async def test_an_edit_is_no_way_to_read_a_guarded_file(turn, standin, path, configure, guard):
    if "hook" in guard:  # One that does not answer in time leaves it to the user.
        command = '"exit 2"' if guard == "hook" else '"sleep 9"\ntimeout = 0.1'
        configure(f'[[hooks]]\nevent = "before_tool"\ntools = ["read"]\ncommand = {command}\n')
    standin.script(edit("b = 7", "x"), edit("b = 2 ", "x"), write("x"), edit("b = 2", "b = 3"), "ok")
    await turn(mode="edits", **{} if "hook" in guard else {guard: ["read(f.py)"]})
    assert standin.observations == ["Error: f.py exists, and you have not read it. Read it first."] * 4


async def test_a_line_with_our_key_can_be_kept_or_removed_but_not_copied(turn, standin, path):
    path.write_text(f"a = 1\nkey = '{KEY}'\n")
    line, on_disk = f"key = '{MASK}'\n", []

    def then(reply):
        return lambda _: on_disk.append(path.read_text()) or reply

    standin.script(read(), edit(f"1\n{line}", f"2\n{line}"), then(edit(line, f"url = 'x?{MASK}'\n")))
    standin.script(write(f"a = 3\n{line}"), then(edit(line, "")), "ok")
    assert results(await turn(mode="edits")) == ["ok", "ok", "failed", "ok", "ok"]
    assert [*on_disk, path.read_text()] == [f"a = 2\nkey = '{KEY}'\n", f"a = 3\nkey = '{KEY}'\n", "a = 3\n"]
    assert KEY not in str(standin.last)
