"""Supervisors that keep a turn honest: repetition, cut replies, and the check that ends it."""
