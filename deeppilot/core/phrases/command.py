"""Why a command is not proved to be read-only."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "unreadable": "Its syntax cannot be read with certainty.",
    "arithmetic": "Arithmetic can run commands.",
    "unfollowed_syntax": "It uses shell syntax whose effects are not followed.",
    "too_deep": "It nests commands too deeply.",
    "unknown_folder": "The folder that it runs in cannot be told.",
    "unknown_value": "The value of {name} cannot be told.",
    "unknown_program": "Which program {name} is cannot be told.",
    "unknown_word": "What {word} stands for cannot be told before it runs.",
    "sets_variable": "Setting {name} may change what other commands do.",
    "sets_variable_for": "Setting {name} may change what {program} does.",
    "secret_variable": "${name} may hold a secret.",
    "not_read_only": "{words} is not known to be read-only.",
    "script_not_read_only": "This {program} script is not known to be read-only.",
    "writes_last_operand": "{program} may write to its last operand.",
    "sets_clock": "date may set the clock.",
    "wildcard_as_pattern": "A wildcard stands where the pattern should.",
    "writes_to": "It writes to {path}.",
    "reads": "It reads {path}.",
    "workspace_program": "{name} is a program in the workspace.",
    "find_runs": "find runs a command that is not known to be read-only.",
    "xargs_arguments": "The arguments that xargs adds cannot be told before it runs.",
    "xargs_splits": "xargs would split the name {path}; use -print0 and -0.",
    "git_runs_program": "This repository's git settings name a program to run ({setting}).",
    "nested_git_runs_program": "The git settings of {path} name a program to run ({setting}).",
    "too_many_files": "{path} holds more than {limit:,} files, too many to check.",
    "slow_to_check": "Finding out what {program} would read took too long.",
}
