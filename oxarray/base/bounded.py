"""A cache whose hits cost exactly one dictionary look-up."""

from __future__ import annotations

from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


def remember(cache: dict[Key, Item], key: Key, item: Item, capacity: int) -> Item:
    """Add an entry, first forgetting the older half of a cache that is full."""
    if len(cache) >= capacity:
        for old in list(cache)[: capacity // 2]:
            cache.pop(old, None)
    cache[key] = item
    return item


def is_worth_keeping(count: int) -> bool:
    """Whether to cache the `count`-th item that is cheap to make again. Of many, only some repay storing."""
    return count < 2048 or not count & 7


class BoundedCache(dict[Key, Item]):
    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity

    def remember(self, key: Key, item: Item) -> Item:
        return remember(self, key, item, self.capacity)
