"""Calling git, and reading, keeping and putting back the state of the user's repositories."""
