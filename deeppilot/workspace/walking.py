"""Keeps two threads from walking folders at once.

Python passes its global lock on at every system call, so two walks side by side take far longer than one after the
other. That lock belongs to the process, and so does this one.
"""

import threading

short_walk = threading.Lock()
"""Held for the whole of a walk that only lists folders."""


def wait_for_short_walk() -> None:
    """For a long walk, between two folders."""
    with short_walk:
        pass
