"""Copies of a workspace. `tree` makes them all: a worktree, an attempt's copy, and an evaluation's scratch."""
