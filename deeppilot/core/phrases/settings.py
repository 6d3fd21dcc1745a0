"""Settings files, keys and trust."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    # Where a setting came from.
    "from_default": "default",
    "from_user_file": "your config.toml",
    "from_workspace_file": "{file}",
    "from_dotenv": ".env",
    "from_environment": "the environment",
    "from_option": "an option",
    "from_session": "this session",
    # Files.
    "not_a_file": "{path} cannot be read: it is a folder, or a link that leads nowhere.",
    "unreadable": "{path} cannot be read: {cause}.",
    "too_large": "{path} is larger than 1 MiB, the limit for settings and instructions.",
    "bad_toml": "{path}: this is not valid TOML: {cause}",
    "bad_json": "{path}: this is not valid JSON: {cause}",
    "not_an_object": "{path}: expected a JSON object.",
    "at_line": "{path}, line {line}: {problem}",
    # Single settings.
    "unknown": "{key} is not a setting.",
    "unknown_similar": "{key} is not a setting. Did you mean {similar}?",
    "unknown_here": "{key} is not a setting. A top-level setting goes above the first [table].",
    "wrong_table": "{key} is in the wrong table. A top-level setting goes above the first [table].",
    "set_twice": "{key} is set twice.",
    "field_missing": "{key} needs {field}.",
    "wrong_value": "{key} must be {expected}, not {value}.",
    "expect_text": "text in quotes",
    "expect_whole_number": "a whole number",
    "expect_number": "a number",
    "expect_boolean": "true or false",
    "expect_table": "a table",
    "expect_choice": "one of {choices}",
    "expect_address": "an address like http://host:port/v1 or https://host",
    "expect_json": "something that JSON can hold",
    "expect_no_nul": "text with no NUL in it",
    "expect_not_negative": "0 or more",
    "expect_positive": "above 0",
    "expect_smaller": "below 1e15",
    "bad_variable_line": "{key} must be written as NAME=value, in no open quote.",
    "unknown_variable": "{key} is not a variable of DeepPilot's.",
    "unknown_variable_similar": "{key} is not a variable of DeepPilot's. Did you mean {similar}?",
    "not_a_folder": "{path} is not a folder.",
    "added_not_a_folder": "add_dir: {path} is not a folder.",
    "bad_variable": "The variable {variable}: {problem}",
    "did_you_mean": " Did you mean {similar}?",
    "bad_option": "The option {problem}",
    "empty_base_url": "The option base_url is empty. Give an address, or leave the option out.",
    # Keys.
    "miscopied_key": "That key holds a space or a character that no key has. Copy it again.",
    "miscopied_variable": "The key in {name} holds a space or a character that no key has. Copy it again.",
    "newer_version": "{path} has version {version}. Upgrade DeepPilot to use it.",
    "damaged_keys": "{path} is damaged. Delete it, and enter your key again.",
    # Trust.
    "setting_in_file": "{name} in {file}",
    "untrusted_server": (
        "This repository names its own server, and is not trusted ({settings}). Pass --trust to accept that."
    ),
    "untrusted": "These settings are not trusted, so they are skipped: {settings}. Pass --trust to use them.",
}
