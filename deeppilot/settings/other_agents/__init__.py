"""The formats of other agents, Claude Code's above all, translated into our own types.

No other package knows their folders, names or fields. No fault in one of their files is raised: it becomes an
`Item` of the inventory, and the run goes on. docs/other-agents.md is the manual.
"""
