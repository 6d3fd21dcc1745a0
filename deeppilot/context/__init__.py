"""What the model is told: the system prompt, project instructions, and compaction."""
