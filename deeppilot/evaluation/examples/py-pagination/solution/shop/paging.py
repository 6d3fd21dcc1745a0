from dataclasses import dataclass


@dataclass
class Page:
    items: list
    number: int
    pages: int
    has_next: bool


def paginate(items, number, size):
    """Pages are numbered from 1. A number out of range gives the nearest page."""
    pages = max(1, -(-len(items) // size))
    number = max(1, min(number, pages))
    start = (number - 1) * size
    return Page(items[start : start + size], number, pages, number < pages)
