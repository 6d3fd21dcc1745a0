"""Committing the agent's changes."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "no_repository": "{path} is not a git repository, so there is nothing to commit to.",
    "unreadable": "Git cannot use this repository: {cause}",
    "unfinished": "A merge, a cherry-pick or a revert is under way. Finish it, or abort it, first.",
    "head_moved": "Nothing was committed: HEAD has moved meanwhile. Run /commit again.",
    "refused": "Nothing was committed: git, or one of your hooks, refused.\n{cause}",
    "nothing": "No change of the agent's is left to commit.",
    "only_left_out": "Nothing can be committed.",
    "left_overlap": "{path} is left out: uncommitted work of yours is mixed with the agent's there.",
    "left_secret": "{path} is left out: it is secret.",
    "left_elsewhere": "{path} is left out: it belongs to no repository, or to another one.",
    "staged_overlap": "What you staged in {paths} overlaps the commit, and is staged as it was.",
    "index_not_updated": "The commit is made, but the index could not be brought up to date. {cause}",
}
