"""Views of a session's events, and the ways to answer it."""
