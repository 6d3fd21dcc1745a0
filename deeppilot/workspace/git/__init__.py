"""Calling git, and asking it about the user's repository."""
