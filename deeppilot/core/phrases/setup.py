"""What was found in the user's and the repository's files, and why some of it is not in use."""

from deeppilot.core.phrases import Wording

WORDINGS: dict[str, Wording] = {
    "warning": "{file}: {problem}",
    "named_warning": "{file}, {name}: {problem}",
    "untrusted": "It is not trusted. Pass --trust to use it.",
    "turned_off": "It is not read, since other_agents is false.",
    "switched_off": "It is switched off in {file}.",
    "skipped": "{cause} It is skipped.",
    "fields_unused": ("This field is passed over: {fields}.", "These fields are passed over: {fields}."),
    "other_instructions": "It is another agent's, and is not read. AGENTS.md can import a file, as @PATH.",
    "other_servers": "This list of servers is another agent's, and is not read. `deeppilot mcp add` sets one up.",
    # .mcp.json
    "no_server_table": 'Expected {{"mcpServers": {{"NAME": {{…}}}}}}. It is skipped.',
    "no_server": 'It is no MCP server: it needs a "command" or a "url", within "mcpServers". It is skipped.',
    "unknown_transport": "The transport {transport} is none of stdio, http and sse. It is skipped.",
    # Claude Code's settings.
    "guards_unread": "{cause} Its deny rules and hooks, if it has any, are not in force.",
    "wrong_shape": "It is not laid out as Claude Code's docs describe, so it is not in force.",
    "no_counterpart": "It has no counterpart in DeepPilot.",
    "guard_without_counterpart": "This guard has no counterpart in DeepPilot, and is not in force.",
    "default_mode": "A default mode is passed over. Choose one with --mode, or with `mode` in config.toml.",
    "env": "These variables are passed over. Export them in your shell.",
    "no_such_folder": "There is no such folder.",
    "user_settings": "Only the workspace's settings are read.",
    "user_guards": (
        "Only the workspace's settings are read, so these guards are not in force: {guards}. "
        "Copy them to your config.toml."
    ),
    "rule_malformed": "This rule cannot be read, and is not in force.",
    "rule_unknown_tool": "DeepPilot has no tool like {tool}.",
    "rule_unsupported": "DeepPilot's rules cannot express this one, so it is not in force.",
    "hook_event": "DeepPilot has no such event, so this hook never runs.",
    "hook_type": "Only command hooks run, and this one has the type {type}.",
    "hook_matcher": "Its matcher is no regular expression that can be read, so this hook never runs.",
    "hook_condition": "Its `if` cannot be expressed by DeepPilot's rules, so this hook never runs.",
    "hook_variables": "It reads variables that are never set: {names}. A hook gets the call as JSON on standard input.",
    "hook_background": "Hooks do not run in the background here, so this one never runs.",
    "hook_start_source": "SessionStart runs only at a start or a resume, and its matcher takes neither.",
    # Instructions, skills, commands and subagents.
    "private_link": "It links to {target}, which is secret or outside the workspace. It is skipped.",
    "private_import": "It is secret, forbidden by a rule or outside the workspace, so the import is skipped.",
    "missing_import": "There is no such file, so the import is skipped.",
    "binary_import": "It is not text, so the import is skipped.",
    "deep_import": "Imports go {depth} files deep at most, so this one is skipped.",
    "too_much_imported": "One file's imports may hold 1 MiB in all, so this one is skipped.",
    "too_many_folders": "Only its first {count} folders are searched.",
    "replaced_by": "{file} is used in its place.",
    "read_on_demand": "It is given to the model once it works on {paths}.",
    "bad_paths": "Its `paths` cannot be read, so it applies everywhere.",
    "no_prompt": "It holds no prompt. It is skipped.",
    "skill_without_description": (
        "It needs a description, between two `---` lines at its top. Until then the model is not told of it."
    ),
    "agent_without_description": "It needs a description, between two `---` lines at its top. It is skipped.",
    "guard_fields": "These guards are not in force: {fields}. The session's own mode, rules and hooks hold.",
    "agent_tool_patterns": "It gets the whole tool for each of {tools}, within the session's own mode and rules.",
    "agent_unknown_tools": "DeepPilot has no tools like {tools}.",
    "agent_model_alias": "{model} names a tier of Claude's models, so it runs on the session's model.",
    "huge_prompt": "With its arguments filled in, that command is over 16 MiB.",
}
