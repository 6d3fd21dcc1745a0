"""Sessions on disk: the log, recovery, listing, undo and why."""
