"""A session: the live one with its wiring, and on disk its log, recovery and listing."""
