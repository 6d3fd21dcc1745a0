"""Whether a line that appeared while a command ran is that command's own writing.

It may instead be the user's, who saved a file meanwhile, or one that git merely brought back.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from deeppilot.core.trajectory import ActionRecord
from deeppilot.undo.git.draft import Reader
from deeppilot.undo.history import Effect
from deeppilot.undo.why.lines import follow, is_telling, split_file
from deeppilot.workspace.checkpoints.objects import Objects
from deeppilot.workspace.git.state.stored import Repository, read_repository, read_state
from deeppilot.workspace.git.state.temporary_repository import SYMBOLIC, Scratch

_QUICK_SECONDS = 2.0
_MOST_VERSIONS = 200
_GIT = re.compile(r"(?<![\w.-])git\s")
_BRINGS_BACK = re.compile(r"git\s.*\b(stash|checkout|switch|restore|merge|rebase|pull|cherry-pick|revert|reset)\b")
_WAITS = re.compile(r"\b(sleep|wait|while|until)\b")
_WRITES = r"(>\s*|\b(tee|cp|mv|patch|(sed|perl)\s+(-\S+\s+)*-(\w*i|-in-place))\b[^\n]*\s)[\"']?(\S*/)?{}(?![\w./-])"


def is_surely_its_work(action: ActionRecord, effect: Effect, path: str, line: str) -> bool:
    """It is an edit, or a command that spells the line out, or one that plainly writes the file and is soon over."""
    command = _command(action)
    if not (effect.watched or effect.doubt) or _spells_out(command, line):
        return True
    # An effect with no heads is that of a job, between two commands.
    if effect.doubt or not (effect.heads and action.started and action.finished):
        return False
    is_quick = action.finished.at - action.started.at < _QUICK_SECONDS and not _WAITS.search(command)
    return is_quick and bool(re.search(_WRITES.format(re.escape(os.path.basename(path))), command))


def _spells_out(command: str, line: str) -> bool:
    """As a line of a here-document, or as all that `echo` or `printf` prints on one, however it is quoted."""

    def unquoted(text: str) -> str:
        return re.sub(r"[\\'\"]", "", text.replace("\\n", "\n"))

    start = r"(^|\b(echo|printf)( -\w+)* |write(_text)?\()\s*"
    spelt = re.search(rf"{start}{re.escape(unquoted(line).strip())}\s*($|[>|;&)])", unquoted(command), re.MULTILINE)
    return is_telling(line) and spelt is not None


def involves_git(action: ActionRecord, effect: Effect) -> bool:
    return effect.watched and (effect.git[0] != effect.git[1] or bool(_GIT.search(_command(action))))


def git_had_it(
    objects: Objects, root: Path, action: ActionRecord, effect: Effect, path: str, lines: Sequence[str], index: int
) -> bool:
    """Whether the line was in a commit, a stash or the index before the action, or in what the action fetched."""
    if not all(effect.git):  # Format 1 kept nothing of git.
        return bool(_BRINGS_BACK.search(_command(action))) and lines[index].strip() not in _command(action)
    before, after = (read_state(objects, oid).repositories for oid in effect.git)
    for folder in {*before, *after}:
        old, new = (read_repository(objects, trees.get(folder, "")) for trees in (before, after))
        with tempfile.TemporaryDirectory(prefix="deeppilot-git-") as temporary:
            reader = Reader(objects, root / folder, Path(temporary))
            versions = _versions(reader, old, new, os.path.basename(path))
            if any(follow(split_file(data), lines, index) is not None for data in versions):
                return True
    return False


def _versions(reader: Reader, old: Repository, new: Repository, name: str) -> Iterator[bytes]:
    """The files of that name in any folder, as git may have moved it, or the repository may be a nested one."""
    scratch = reader.scratch(old if old.files else new)
    pathspec = ":(glob)**/" + re.sub(r"[*?\[\\]", r"\\\g<0>", name)
    tips = [*reader.refs(old).values(), *(v for ref, v in reader.refs(new).items() if _was_fetched(reader, new, ref))]
    tips += [line.commit for ref in ("refs/stash", "HEAD") for line in reader.view(old).log(ref)]
    wanted = "".join(f"{tip}\n" for tip in dict.fromkeys(tips) if not tip.startswith(SYMBOLIC))
    options = ("--stdin", "--ignore-missing", "--full-history", "-m", "--root", "--raw", "--no-abbrev", "--format=")
    rows = (
        scratch.git("log", *options, f"-{_MOST_VERSIONS}", "--", pathspec, stdin=wanted, good=(0, 128))
        if wanted
        else ""
    )
    blobs = [row.split()[3] for row in rows.split("\n") if row.startswith(":")]
    for blob in dict.fromkeys((*_staged(reader, scratch, old, pathspec), *blobs)):
        if blob.strip("0"):
            yield os.fsencode(scratch.git("cat-file", "blob", blob, good=(0, 128)))


def _staged(reader: Reader, scratch: Scratch, repository: Repository, pathspec: str) -> Iterator[str]:
    for name in repository.of_role("index"):
        scratch.write(name, repository.read(reader.objects, name))
    for worktree in repository.worktrees:
        rows = scratch.git("ls-files", "--stage", "-z", "--", pathspec, worktree=worktree, good=(0, 128))
        yield from (row.split()[1] for row in rows.split("\0")[:-1])


def _was_fetched(reader: Reader, repository: Repository, ref: str) -> bool:
    if not ref.startswith("refs/remotes/"):
        return False
    last = repository.read(reader.objects, f"logs/{ref}").rstrip().rpartition(b"\t")[2]
    return last != b"update by push"


def _command(action: ActionRecord) -> str:
    return action.intent.command if action.intent else ""
