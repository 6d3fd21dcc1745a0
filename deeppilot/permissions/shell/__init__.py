"""Reads a shell command, to tell what it would run and which files it would touch."""
