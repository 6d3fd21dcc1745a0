"""Worktrees, and bringing a copy's work into the user's files."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "home_folder": "{root} holds your whole home folder, which is not copied. Start in a project's folder.",
    "bad_name": "{name} cannot name a worktree. Use up to 64 letters and digits, with - _ or . between them.",
    "no_repository": "A worktree needs a git repository, and {root} has none.",
    "no_commit": "A worktree needs a commit to start its branch from, and git finds none in {root}.",
    "worktree_failed": "The worktree {name} could not be made: {cause}",
    "worktree_gone": "The folder of the worktree {name} has been deleted: {root}. "
    "`deeppilot worktrees --remove {name}` frees the name.",
    "start_unknown": "The first snapshot of the worktree {name} was cut short, so `apply` cannot tell what changed. "
    "Commit there and merge the branch {branch}, or remove the worktree and make it anew.",
    "worktree_open": "A session is open in the worktree {name}. End it first.",
    "record_damaged": "{path} is damaged: {cause}",
    "no_worktrees": "This workspace has no worktree. `deeppilot --worktree NAME` makes one.",
    "no_such_worktree": "There is no worktree named {name}. These exist: {names}.",
    "name_one": "Name the worktree. These exist: {names}.",
    "making": "Making the worktree {name}…",
    "setting_up": "Setting it up: {command}",
    "working_in": "Working in the worktree {name}, on the branch {branch}: {root}",
    "setup_failed": "The worktree's set-up command `{command}` failed with exit status {status}, so its tests may not "
    "run.",
    "too_large": "These ignored folders are too large to copy, so the worktree lacks them: {paths}. If the tests need "
    "them, set worktree_setup to a command that makes or links them.",
    "tied_to_path": "These ignored folders work only where they were made, so the worktree lacks them: {paths}. If the "
    "tests need them, set worktree_setup to a command that makes them.",
    "unreadable": "These could not be read, so the copy lacks them: {paths}",
    "title_worktree": "worktree {name}",
    "applied": ("{count} file changed.", "{count} files changed."),
    "some_failed": "Some files could not be written: {causes}. Undo takes back the rest.",
    "ignored_stay": "Git ignores these, so their changes stay in the worktree: {paths}",
    "ignored_conflicts": "These ignored files have changed on both sides, and yours stay as they are: {paths}",
    "too_large_to_apply": "No checkpoint covers these, so their changes are not applied: {paths}",
    "conflict_overlap": "Both sides changed the lines at {line}.",
    "conflict_you_deleted": "You have deleted it, and it was changed there.",
    "conflict_it_deleted": "You have changed it, and it was deleted there.",
    "conflict_both": "Both sides made or changed it, and the two cannot be merged.",
}
