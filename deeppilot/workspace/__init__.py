"""The user's files and processes: text files, search, commands, the sandbox and checkpoints."""
