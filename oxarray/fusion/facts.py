"""Remembering what a wait for the device has shown about an array, until the array is written."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from oxarray.base.layout import Layout
from oxarray.fusion.graph import Node
from oxarray.fusion.storage import View

_MAX_FACTS = 64


def _key(seen: Layout, offset: int, fact: Hashable) -> Hashable:
    """The same elements in the same order have one key, whatever their shape."""
    return (seen.dtype, seen.size) if seen.is_c_contiguous else seen, offset, fact


def recall(view: View, fact: Hashable) -> Any:
    return recall_at(view._storage.node, view._layout, view._offset, fact)


def remember(view: View, fact: Hashable, answer: object = True) -> None:
    remember_at(view._storage.node, view._layout, view._offset, fact, answer)


def recall_at(node: Node, seen: Layout, offset: int, fact: Hashable) -> Any:
    return node.facts.get(_key(seen, offset, fact)) if node.facts else None


def remember_at(node: Node, seen: Layout, offset: int, fact: Hashable, answer: object) -> None:
    if not node.shares:  # or others could change it unseen
        if node.facts is None or len(node.facts) >= _MAX_FACTS:
            node.facts = {}
        node.facts[_key(seen, offset, fact)] = answer
