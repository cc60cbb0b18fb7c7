"""Deterministic subsampling."""


def subsample_evenly[Item](items: list[Item], max_count: int) -> list[Item]:
    """Return at most `max_count` evenly spaced items, in order, starting with the first."""
    if len(items) <= max_count:
        return items
    return [items[index * len(items) // max_count] for index in range(max_count)]
