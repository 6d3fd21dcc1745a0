"""Layers of configuration, stored keys, and trust in a repository."""
