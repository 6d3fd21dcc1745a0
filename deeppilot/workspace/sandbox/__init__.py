"""Confining commands: what they may touch, and how each system enforces that."""
