"""A tour for someone with no key yet. The tools really run, in a scratch repository; the replies are recorded."""
