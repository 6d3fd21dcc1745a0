"""`grep` and `glob`, each with rg and with git alone."""

import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from deeppilot.core.ports import ToolError
from deeppilot.settings.places import Home
from deeppilot.tools.glob import GlobTool
from deeppilot.tools.grep import GrepTool
from deeppilot.workspace.search import file_contents
from tests.support.tools import Caller, git

GREP = shutil.which("grep")


@pytest.fixture(autouse=True)
def no_personal_rules(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(params=["rg", "git"])
def engine(request, tmp_path, monkeypatch):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    (tmp_path / "bin").mkdir()
    for name in {"git", request.param}:
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.fixture
def grep(workspace, engine):
    async def call(pattern, hidden=lambda _: False, **arguments):
        return (await Caller()(GrepTool(workspace, hidden), pattern=pattern, **arguments)).text.split("\n")

    return call


@pytest.fixture
def glob(workspace, engine):
    async def call(pattern, **arguments):
        return (await Caller()(GlobTool(workspace), pattern=pattern, **arguments)).text.split("\n")

    return call


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize("repository", [False, True])
async def test_what_is_covered(grep, glob, root, tmp_path, repository):
    kept = ["--help", ".hidden/a", "keep.log", "nested/a", "src/a b:c", "src/deep/a", "src/gen.txt", "中文/文件"]
    ignored = ["a.log", "build/a", "nested/b", "nested/c.log", "src/gen/a", "src/deep/x.tmp", "src/local", "a.swp"]
    make(root, dict.fromkeys(kept + ignored, "needle\n"))
    rules = "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n/src/gen/\r\n**/deep/*.tmp\r\n/a\r\n"
    make(root, {".gitignore": rules, "src/.gitignore": "/local", "nested/.gitignore": "b"})
    make(tmp_path, {".gitignore": "*", "outside/a": "needle", "config/git/ignore": "*.swp"})
    (root / "out").symlink_to(tmp_path / "outside")
    (root / "link").symlink_to(tmp_path / "outside/a")
    os.mkfifo(root / "pipe")
    git(root / "nested", "init")
    if repository:
        git(root, "init")
        git(root, "add", "src/deep/a")
    assert await grep("needle") == await grep(r"[n]\w{5}$") == [f"{name}:1:needle" for name in kept]
    assert [name for name in await glob("*") if not name.endswith(".gitignore")] == kept
    assert await grep("needle", path="src") == [f"{name}:1:needle" for name in kept if name.startswith("src/")]
    assert await glob("*", path="src/deep") == ["src/deep/a"]
    assert await grep("needle", path="build") == ["build/a:1:needle"]
    assert await glob("src/gen/*") == ["src/gen/a"]


async def test_settings_of_the_tools_underneath(grep, root, tmp_path, monkeypatch):
    make(root, {"a": "--files\n", "b": "--files\n", "c": "--files\n"})
    git(root, "init")
    make(root, {".git/info/exclude": "b\n"})
    make(tmp_path, {"rgrc": "--glob=!a\n", "mine": "c\n"})
    git(root, "config", "core.excludesFile", str(tmp_path / "mine"))
    git(root, "config", "color.ui", "always")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(tmp_path / "rgrc"))
    assert await grep("--files") == ["a:1:--files"]


@pytest.mark.parametrize(
    "pattern", ["计算总价", r"^def \w+.*价$", r"(?i)^DEF.*\p{Han}{4}$", "(计算|折扣)总", r"[\x{4e00}-\x{9fa5}]"]
)
async def test_every_way_to_save_a_file_gives_the_same_match(grep, root, pattern):
    text = "def f(): # 计算总价\npass\n"
    files = {name: text.encode(name) for name in ("gbk", "utf-16", "utf-8", "utf-8-sig")}
    make(root, files | {"with-cr": text.replace("\n", "\r"), "with-crlf": text.replace("\n", "\r\n")})
    files["wide-be"] = f"\ufeff{text}".encode("utf-16-be")
    make(root, {"wide-be": files["wide-be"], "binary": b"\0" + text.encode()})
    assert await grep(pattern) == [f"{name}:1:def f(): # 计算总价" for name in (*files, "with-cr", "with-crlf")]


async def test_regular_expressions(grep, root):
    make(root, {"f": "foo(bar)\nfoofoo\n\nFOO 42\nend"})
    for pattern, lines in {
        r"foo\(": [1],
        r"(foo)\1": [2],
        r"(?<!foo)foo(?!foo)": [1],
        r"(?i)\bfoo\b": [1, 4],
        r"[[:digit:]]+$": [4],
        r"x?foo(?:zz)*\(|end$": [1, 5],
        r"^$": [3],
        r"o\s+F": [],
        r"[^x]+42": [4],
    }.items():
        assert [int(row.split(":")[1]) for row in await grep(pattern) if row != "No matches."] == lines, pattern
    for pattern, message in {
        r"\w+(": "no valid regular expression",
        r"a\nb": "one at a time",
        "a" * 5000: "longer",
        "((a{999}){999}){999}": "repeats",
    }.items():
        with pytest.raises(ToolError, match=message):
            await grep(pattern)


async def test_include(grep, root):
    make(root, dict.fromkeys(["a.py", "b.js", "src/c.ts", "src/d.py", "skip/e.py"], "x") | {".gitignore": "skip"})
    assert await grep("x", include="*.py") == ["a.py:1:x", "src/d.py:1:x"]
    assert await grep("x", include="*.{js,ts}") == await grep("x", include="!*.py") == ["b.js:1:x", "src/c.ts:1:x"]
    assert await grep("x", include="*.js, *.ts") == await grep("x", include="*.{js,ts}")
    assert await grep("x", include="src/*.py") == await grep("x", path="src", include="src/*.py") == ["src/d.py:1:x"]


async def test_secret_and_forbidden_files_are_left_out(grep, root):
    make(root, dict.fromkeys([".env", ".env.example", "keys/id_rsa", "private.txt"], "PASS=1"))
    assert await grep("PASS", hidden=lambda path: path == root / "private.txt") == [
        ".env.example:1:PASS=1",
        "[Matches in 3 secret or forbidden files were left out.]",
    ]
    assert await grep("PASS", path=".env") == [".env:1:PASS=1"]


async def test_a_long_line_gives_a_window(grep, root):
    make(root, {"a": "x" * 70_000 + "needle" + "y" * 999, "b": "\n" + "x" * 6_000_000 + "needle\nneedle"})
    first, second, third = await grep("needle")
    assert "xneedley" in first and len(first) < 400 and first.endswith("from column 69901]")
    assert second.startswith("b:2:…x") and second.endswith("xneedle [part of a long line, from column 5999707]")
    assert third == "b:3:needle"


async def test_what_is_cut_says_so(grep, glob, root):
    make(root, {f"f{n:03}": "x\n" for n in range(510)})
    *rows, note = await grep("x")
    assert rows == [f"f{n:03}:1:x" for n in range(200)] and "510 matches in 510 files. Matches 1-200" in note
    assert (await grep("x", offset=400))[:-1] == [f"f{n:03}:1:x" for n in range(400, 510)]
    *rows, note = await glob("f*")
    assert len(rows) == 500 and "500 of 510" in note


async def test_endless_backtracking_is_stopped(grep, root, monkeypatch):
    monkeypatch.setattr(file_contents, "SEARCH_SECONDS", 0.05)
    make(root, {"f": "a" * 200 + "!"})
    assert "took too long" in (await grep(r"^(a|aa)+\1$"))[-1]


async def test_bad_targets(grep, glob, root):
    os.mkfifo(root / "pipe")
    make(root, {"binary": b"\0x"})
    for name, message in {"pipe": "named pipe", "binary": "binary file", "gone": "does not exist"}.items():
        with pytest.raises(ToolError, match=message):
            await grep("x", path=name)
    with pytest.raises(ToolError, match="not a folder"):
        await glob("*", path="gone")
    make(root, {".gitignore": "[z-a\n{"})
    assert await glob("*.py") == await glob("gone/*.py") == ["No files match."]


async def test_globs(glob, root):
    make(root, dict.fromkeys(["a.py", "src/b.py", "src/x/c.py", "src/[id].ts", "lib/d.js", "a" * 200], ""))
    git(root / "src/x", "init")
    for pattern, names in {
        "*.py": ["a.py", "src/b.py", "src/x/c.py"],
        "./*.py": ["a.py"],
        "src/*.py": ["src/b.py"],
        f"{root}/src/**/*.py": ["src/b.py", "src/x/c.py"],
        "{src,lib}/?.{py,js}": ["lib/d.js", "src/b.py"],
        "**/x/**": ["src/x/c.py"],
        "[!a-b].py": ["src/x/c.py"],
        "src/[id].ts": ["src/[id].ts"],
        "lib/": ["lib/d.js"],
        "*a" * 30 + "*[b]": ["No files match."],
    }.items():
        assert await glob(pattern) == names, pattern


async def test_permission_is_sought_for_the_folder_that_a_glob_reaches(workspace, root, tmp_path):
    other, tool = tmp_path.resolve() / "other", GlobTool(workspace)
    (root / "link").symlink_to(other)
    for pattern in ("../other/*", f"{other}/**/*.py", "link/*", "src/../../other/a"):
        assert (await tool.prepare({"pattern": pattern}, Caller().context())).intent.paths == (str(other),)
    for pattern in ("*/../../*", "{..,a}/*", "{/etc,a}/*"):
        with pytest.raises(ToolError, match="cannot leave its folder"):
            await tool.prepare({"pattern": pattern}, Caller().context())


@pytest.mark.parametrize(
    ("arguments", "flags"),
    [
        ({"context": 1}, "-nC1"),
        ({"context": 3}, "-nC3"),
        ({"after": 2}, "-nA2"),
        ({"before": 2}, "-nB2"),
        ({"output_mode": "files_with_matches"}, "-l"),
        ({"output_mode": "count"}, "-c"),
    ],
)
async def test_context_lists_and_counts_are_those_of_grep(grep, root, arguments, flags):
    make(root, {"a": "\n".join("x.xx.....x..x......x"), "b": "x\n\n", "c": ".\n.\n.\n.\nx\n"})
    expected = subprocess.check_output([GREP, flags, "x", "a", "b", "c"], cwd=root, text=True).splitlines()
    assert [row for row in await grep("x", **arguments) if not row.startswith("[")] == expected


async def test_a_search_that_is_cut_gives_the_total_by_file(grep, root):
    make(root, {"a": "x\n" * 69, "b": "x\n" * 300})
    note = (await grep("x"))[-1]
    assert "369 matches in 2 files" in note and "b: 300, a: 69" in note


async def test_a_pattern_of_another_dialect_is_tried_that_way_and_says_so(grep, glob, root):
    make(root, {"a.py": "foo(bar)\nx[0] = $y\na|b\n", "lib/b.js": ""})
    for pattern, line, dialect in [
        (r"nope\|foo", 1, "basic"),
        (r"nope\|foo(", 1, "basic"),
        (r"\<bar\>", 1, "basic"),
        ("\bbar\b", 1, "backspace"),
        ("/FOO/i", 1, "JavaScript"),
        (r"foo\\(", 1, "doubled"),
        ("foo(", 1, "plain text"),
        ("x[0] = $y", 2, "plain text"),
    ]:
        row, note = await grep(pattern)
        assert row.startswith(f"a.py:{line}:") and dialect in note, pattern
    assert await grep(r"a\|b") == ["a.py:3:a|b"]
    for pattern in ("*.py, *.js", "*.(py|js)", r".*\.(py|js)$", "**/*.@(py|js)"):
        *rows, note = await glob(pattern)
        assert rows == ["a.py", "lib/b.js"] and "taken as" in note, pattern


async def test_glob_says_when_only_an_ignored_file_matches(glob, root):
    make(root, {".gitignore": "dist/", "dist/app.js": ""})
    row, note = await glob("**/app.js")
    assert row == "dist/app.js" and "ignored" in note


async def test_our_own_state_is_left_out(workspace, root, engine):
    make(root, {"a": "x", ".state/projects/p/sessions/s.jsonl": "x", ".settings/keys": "x"})
    inside = replace(workspace, home=Home(root / ".settings", root / ".state"))
    assert (await Caller()(GrepTool(inside), pattern="x")).text == "a:1:x"
    assert (await Caller()(GlobTool(inside), pattern="*")).text == "a"
    assert (await Caller()(GlobTool(inside), pattern="*.jsonl")).text == "No files match."
