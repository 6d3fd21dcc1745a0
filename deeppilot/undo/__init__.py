"""Taking changes back and explaining them: plans, the points to go back to, and why a line is there."""
