"""Opening, steering and saving a session."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "running": "running",
    "compacting": "compacting",
    "starting_model": "starting the model",
    "nothing_to_ask_about": "There is no conversation to ask about yet. Send it as a message.",
    "no_side_answer": "The model gave no answer, perhaps since it needs its tools for that. Send it as a message.",
    "nothing_to_compact": "There is nothing to compact yet.",
    "busy": "This has to wait until the agent is idle. Interrupt it, or let it finish.",
    "stopped_during_turn": "DeepPilot was stopped during this turn.",
    "log_cut_short": "The log's last record was cut short, and has been dropped. Every whole record is kept.",
    "log_damaged": "The log was damaged at line {lines}. What is sound is kept; the original is at {copy}.",
    "log_much_damaged": (
        "The log was damaged at line {lines} and more. What is sound is kept; the original is at {copy}."
    ),
    "open_elsewhere": "Session {id} is open in another DeepPilot. Do this there, or close it first.",
    "open_elsewhere_fork": "Session {id} is open in another DeepPilot. Add --fork to go on in a copy of it.",
    "cannot_open": "Session {id} cannot be opened: {cause}",
    "cannot_read": "{path} cannot be read: {cause}.",
    "cannot_save": (
        "The session cannot be saved to {path}: {cause}. "
        "Nothing runs until it can; mend that and send a message to go on."
    ),
    "newer_format": (
        "{path} has session format {format}, and this DeepPilot reads up to format {known}. "
        "Upgrade DeepPilot to open it."
    ),
    "not_changeable": "The setting {name} cannot be changed while a session is open.",
    "too_many_attachments": "A message takes up to {most} attachments.",
    "attachment_forbidden": "{path} is secret or forbidden by a rule. Drop the @ to name it.",
    "attachment_outside": "That command attaches {path}, outside the workspace. Add @{path} to allow it.",
    "attachment_failed": "{path} cannot be attached. {cause}",
    "no_images": "{model} does not take images, so {name} was not sent.",
}
