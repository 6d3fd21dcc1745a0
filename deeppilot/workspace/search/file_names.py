"""Which files a search covers, asked of rg or else of git.

Left to themselves the two differ on parent folders, nested repositories and tracked files. So each is run as if the
folder stood alone, with no repository and no settings, and is handed the ignore rules that reach it from outside.
"""

from __future__ import annotations

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from subprocess import DEVNULL, PIPE

from deeppilot.charsets import decode
from deeppilot.core.ports import ToolError
from deeppilot.settings.places import find_root
from deeppilot.workspace.files.opening import open_regular, read_whole
from deeppilot.workspace.git.call import global_ignore_file
from deeppilot.workspace.git.environment import isolated_git
from deeppilot.workspace.paths import Workspace

SEARCH_SECONDS = 60
_RG = ("--no-config", "--no-messages", "--null", "--hidden", "--no-require-git", "--glob=!.git")
_RG_ALONE = (
    "--no-ignore-parent",
    "--no-ignore-global",
    "--no-ignore-exclude",
    "--no-ignore-dot",
    "--no-ignore-messages",
)
_UTF16 = r"\xff(?:(?<=^\xff)\xfe|(?<=^\xfe\xff))"
"""Either BOM, since git does not look into UTF-16. Starting at the one byte that both have keeps the search quick."""


async def find_files(
    workspace: Workspace, folder: Path, sieve: str = "", endings: Sequence[str] = (), ignored_too: bool = False
) -> list[str]:
    """Paths relative to `folder`, in no order, of the files that are neither ignored nor our own. No link is followed.

    `sieve` and `endings` only save work: files that lack them may be left out, and links may be among the rest.
    """
    names = await _listed(workspace, folder, sieve, endings, ignored_too)
    # The state holds other sessions' logs. A search that starts inside it was approved as such.
    home = workspace.home
    own = (home.state, home.config, home.state / "projects")
    inside = tuple(f"{each.relative_to(folder)}/" for each in own if each != folder and each.is_relative_to(folder))
    return [name for name in names if not name.startswith(inside)] if inside else names


async def namesakes(workspace: Workspace, path: Path) -> list[str]:
    """The workspace's files that have the name of `path`, which does not exist."""
    if not path.is_relative_to(workspace.root):
        return []
    try:
        names = await find_files(workspace, workspace.root, endings=[re.split(r"[^\w.-]", path.name)[-1]])
    except ToolError:
        return []
    return sorted(name for name in names if os.path.basename(name) == path.name)


async def _listed(
    workspace: Workspace, folder: Path, sieve: str, endings: Sequence[str], ignored_too: bool
) -> list[str]:
    rg, git = shutil.which("rg"), shutil.which("git")
    endings = endings if all(endings) else ()
    with tempfile.TemporaryDirectory(prefix="deeppilot-") as scratch:
        rules = Path(scratch, "ignore")
        rules.write_text("\n".join(await _outer_rules(workspace, folder)) + "\n", "utf-8", "replace")
        if rg:
            command = [rg, *_RG, *_RG_ALONE, "--no-ignore" if ignored_too else f"--ignore-file={rules}"]
            if endings:
                command += [*(f"--type-add=wanted:*{ending}" for ending in endings), "--type=wanted"]
            # Its status is also 2 where one file could not be read, so a fault is told by the message.
            if sieve:
                _, names, fault = await _run([*command, "-l", f"--regexp=(?-u){sieve}"], folder)
                if names or not fault:
                    return names
            status, names, fault = await _run([*command, "--files"], folder)
            if status not in (0, 1) and fault and not names:
                raise ToolError(f"rg failed: {fault}")
            return names
        if not git:
            raise ToolError("Searching needs rg or git, and neither is on PATH.")
        command, environment = [git, "-c", f"core.excludesFile={rules}"], _no_repository(Path(scratch), folder)
        ignoring = [] if ignored_too else ["--exclude-standard"]
        wanted = [f"*{ending}" for ending in endings]
        if sieve:
            grep = ["grep", "--no-index", *ignoring, "-lzaP", "-e", f"{sieve}|{_UTF16}", "--"]
            status, names, _ = await _run([*command, *grep, *wanted], folder, environment)
            if status in (0, 1):  # Otherwise this git lacks -P, or gave up on a line; every file is then a candidate.
                return names
        # A nested repository is listed as one name that ends in a slash.
        listing = ["ls-files", "-zo", *ignoring, "--", *([*wanted, "*/"] if wanted else [])]
        status, names, fault = await _run([*command, *listing], folder, environment)
    if status:
        raise ToolError(f"git failed: {fault}")
    for nested in [name for name in names if name[-1] == "/"]:
        names.remove(nested)
        names += [nested + name for name in await _listed(workspace, folder / nested, "", endings, ignored_too)]
    return names


def _no_repository(scratch: Path, folder: Path) -> dict[str, str]:
    for name in ("objects", "refs"):
        (scratch / name).mkdir()
    (scratch / "HEAD").write_text("ref: refs/heads/main\n")
    return isolated_git(scratch, {"GIT_WORK_TREE": str(folder)})


async def _run(
    command: Sequence[str], folder: Path, environment: dict[str, str] | None = None
) -> tuple[int, list[str], str]:
    # A pipe would wake the event loop for every few names.
    with tempfile.TemporaryFile() as output:
        process = await asyncio.create_subprocess_exec(
            *command, cwd=folder, env=environment, stdin=DEVNULL, stdout=output, stderr=PIPE
        )
        try:
            _, errors = await asyncio.wait_for(process.communicate(), SEARCH_SECONDS)
        except TimeoutError:
            raise ToolError(f"The search was stopped after {SEARCH_SECONDS} seconds. Give a narrower path.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
        output.seek(0)
        return process.returncode or 0, os.fsdecode(output.read()).split("\0")[:-1], decode(errors[:500]).strip()


async def _outer_rules(workspace: Workspace, folder: Path) -> list[str]:
    """The user's, the repository's and each parent folder's rules, weakest first, as seen from `folder`."""
    top = workspace.root if folder.is_relative_to(workspace.root) else find_root(folder)
    own = await asyncio.to_thread(global_ignore_file, top)
    steps = folder.relative_to(top).parts
    sources = [(Path(os.path.realpath(own)), steps), (top / ".git/info/exclude", steps)]
    sources += [(top.joinpath(*steps[:depth], ".gitignore"), steps[depth:]) for depth in range(len(steps) + 1)]
    rules: list[str] = []
    for source, below in sources:
        with suppress(OSError, ToolError), open_regular(source) as file:
            for line in decode(read_whole(file) or b"").split("\n"):
                rules += _seen_from(line, below)
    return rules


def _seen_from(rule: str, steps: Sequence[str]) -> Iterator[str]:
    """An ignore rule as it would be written in the folder `steps` further down."""
    sign, body = ("!", rule[1:]) if rule.startswith("!") else ("", rule)
    if rule.startswith("#") or not steps or "/" not in body.rstrip().rstrip("/"):
        # A folder that was named is searched, even if a bare `*` above it ignores everything.
        yield from [rule] if rule.strip() != "*" or not steps else []
        return
    rests = {tuple(body.removeprefix("/").split("/"))}
    for step in steps:
        deep = {rest for rest in rests if rest[:1] == ("**",)}
        rests = deep | {rest[1:] for rest in rests | {each[1:] for each in deep} if rest and fnmatchcase(step, rest[0])}
    for rest in sorted(rests):
        if "".join(rest).strip("* "):  # What is left of `build/` or `build/*` would hide the folder that was named.
            yield f"{sign}/{'/'.join(rest)}"
