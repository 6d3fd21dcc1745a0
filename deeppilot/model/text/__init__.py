"""Calls that arrive as text: the text protocol, and markup that leaked into an answer."""
