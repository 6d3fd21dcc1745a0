"""Finding, forking and deleting saved sessions."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "none": "There is no session in {root}. `deeppilot sessions` lists them.",
    "none_unless_moved": "There is no session in {root}. If this folder was once {old}, which is no longer there, "
    "`deeppilot sessions --adopt {id}` brings its sessions here.",
    "no_such_id": "There is no session whose id starts with {prefix} in {root}. `deeppilot sessions` lists them.",
    "several": "Several sessions start with {prefix}: {ids}.",
    "elsewhere": "There is no session {id} here: it belongs to {root}. Go there with `cd {quoted}`, and try again.",
    "folder_gone": "Session {id} belongs to {root}, which is no longer there. If that folder was moved, try again in "
    "its new place; if the session is not found there either, run `deeppilot sessions --adopt {id}` there.",
    "folder_exists": "Session {id} belongs to {root}, which is still there, so it cannot be adopted.",
    "cannot_delete": "Session {id} cannot be deleted: {cause}",
    "cannot_fork": "The fork cannot be saved to {path}: {cause}.",
}
