"""Measures how well the agent solves tasks. docs/evaluation.md is its manual."""
