"""Reviewing the agent's changes hunk by hunk: what is marked and commented, and how that is drawn."""
