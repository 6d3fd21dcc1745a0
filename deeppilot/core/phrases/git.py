"""Git's own state, and what git's settings allow."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "look_failed": "It is not known what git would read or run here, as `git {command}` failed: {cause}",
    "in_repository": "{path}: {text}",
    # What an undo would do.
    "bring_back_repository": "bring back the repository, with its history, refs, stash and settings",
    "remove_repository": "remove the repository",
    "bring_back_pointer": "bring back {path}",
    "remove_pointer": "remove {path}",
    "bring_back_worktree": "bring back the record of the worktree {path}",
    "bring_back_ref": "bring back {ref} at {then}",
    "move_ref": "move {ref} from {now} back to {then}",
    "remove_ref": "remove {ref}, now at {now}",
    "bring_back_stash": "bring back the stash “{message}”",
    "drop_stash": "drop the stash “{message}”",
    "bring_back_reflog": "bring back the lost lines of the reflog",
    "bring_back_objects": ("bring back {count} file of objects", "bring back {count:,} files of objects"),
    "restore_index": ("put back what was staged for {paths}", "put back what was staged for {count:,} files: {paths}"),
    "resume_operation": "bring back the merge, rebase or bisect that was under way",
    "end_operation": "end the merge, rebase or bisect that is under way",
    "restore_settings": "put back the settings {keys}",
    "restore_files": ("put back {paths}", "put back {count:,} files: {paths}"),
    # What it leaves.
    "pushed": "The commit {commit} has been pushed, so it stays on {ref}.",
    "built_on": "You have built on the commit {commit}, so it stays on {ref}.",
    "checked_out": "{ref} is checked out, so it stays.",
    "moved_since": "{name} has moved since, so it stays where it is.",
    "left_behind": "No branch leads to {commit}, where {ref} was. `git branch NAME {commit}` keeps it.",
    "ref_refused": "{ref} cannot be put back, as git refuses it. It was at {commit}.",
    "staged_since": (
        "You may have staged {paths} since, so that stays staged as it is.",
        "You may have staged {count:,} files since, so they stay staged as they are: {paths}.",
    ),
    "changed_since": "In git's settings, these may have been changed by you since, so they stay: {names}.",
    "repository_stays": "The repository has been used since it was made, so it stays.",
    "broken_since": "The repository has been removed or damaged since, not by this work, so it is left as it is.",
    "incomplete": "Parts of the repository were too large or could not be read, and do not come back.",
    "objects_damaged": (
        "The kept copy of {name} is missing or damaged, so its objects do not come back. Run `git fsck`.",
        "{count:,} kept files, such as {name}, are missing or damaged, so their objects do not come back. "
        "Run `git fsck`.",
    ),
    # Why it stops.
    "cannot_plan": "It cannot be worked out how to put git's state back: {cause}",
    "locked": "{path} exists, so git may be at work. If it is not, remove that file and try again.",
    "changed_since_preview": "{path} has changed since the preview.",
    "restore_failed": "{path} could not be put back: {cause}",
}
