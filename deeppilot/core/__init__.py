"""The agent itself: events, the conversation and the loop. It imports nothing else of ours and does no I/O."""
