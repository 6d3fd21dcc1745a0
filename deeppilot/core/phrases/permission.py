"""Why an action asks or is denied, and what is wrong with a rule."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "changes_file": "It changes a file.",
    "uses_network": "It uses the network.",
    "unseen_effects": "What this tool does cannot be seen from here.",
    "strict_mode": "In strict mode every action asks.",
    "plan_mode": "Plan mode allows no changes. Finish looking, then present your plan for the user to accept.",
    "plan_mode_command": "{why} Plan mode allows no changes. Finish looking, then present your plan for the user to "
    "accept.",
    "deny_rule": "The user's rule {rule} forbids this. Do not look for a way round it.",
    "ask_rule": "The rule {rule} asks for this.",
    "no_sandbox": "There is no sandbox, so commands ask. {problem} {why}",
    "leaves_sandbox": "It asks to run outside the sandbox.",
    "private_address": "{hosts} is on this machine or on a private network.",
    "new_host": "A command in the sandbox wants to connect to {host}.",
    "private_host": "A command in the sandbox wants to connect to {host}, which is on this machine or on a private "
    "network.",
    "own_state": "{path} is among DeepPilot's own settings and state.",
    "outside_workspace": "{path} is outside the workspace.",
    "secret_file": "{path} may hold secrets.",
    "settings_file": "{path} belongs to git or to DeepPilot's settings, which can start programs.",
    "needs_approval": "needs approval",
    "rule_not_saved": "The rule holds for this session only. {error}",
    "rule_not_found": "There is no rule {rule}.",
    "rule_from_settings": "The rule {rule} comes from an option or a settings file; remove it there.",
    "rule_not_removed": "The rule {rule} could not be removed: {error}",
    "saved_rules_unusable": "This project's saved rules are not in force. {error}",
}
