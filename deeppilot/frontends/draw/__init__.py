"""Blocks drawn as lines of plain text with roles. The full screen, plain mode and `show` all print these."""
