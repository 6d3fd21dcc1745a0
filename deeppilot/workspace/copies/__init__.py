"""Copies of a workspace. `tree` makes them all: a worktree, an attempt's stand-in, and an evaluation's scratch."""
