"""Arguments and subcommands. Each imports only what it needs, so that the command starts fast."""
