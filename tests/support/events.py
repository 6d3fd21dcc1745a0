"""Picks things out of a list of events."""

from deeppilot import events


def of(seen, kind):
    return [event for event in seen if isinstance(event, kind)]


def end(seen):
    return of(seen, events.TurnEnded)[-1]


def results(seen):
    return [event.observation.status for event in of(seen, events.CallFinished)]


def notices(seen):
    return "\n".join(event.text for event in of(seen, events.Notice))
