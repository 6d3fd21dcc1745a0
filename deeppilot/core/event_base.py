"""What every event has. `events` is the module to import them from."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Event:
    """`seq` counts the log's records from 1 and `at` is Unix time; the journal sets both."""

    seq: int = 0
    at: float = 0.0
