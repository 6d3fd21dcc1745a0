"""What may run unasked: modes, rules, and the reading of shell commands."""
