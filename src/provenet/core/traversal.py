"""A walk over an acyclic graph that does not recurse, so that depth is no concern."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)
Item = TypeVar("Item")


def post_order(roots: Iterable[Node], children: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """Every node below `roots` once, each after all its children.

    >>> post_order([6], lambda n: [k for k in (1, 2, 3) if k < n and n % k == 0])
    [1, 2, 3, 6]
    """
    order: list[Node] = []
    seen: set[Node] = set()
    path: list[Node] = []
    pending = [iter(roots)]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                pending.append(iter(children(node)))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def reduce_pairwise(join: Callable[[Item, Item], Item], items: Sequence[Item]) -> Item:
    """Join neighbours in rounds until one is left, as a balanced tree. An odd one out waits for the next round.

    >>> reduce_pairwise("({} {})".format, "abcde")
    '(((a b) (c d)) e)'
    """
    while len(items) > 1:
        joined = list(map(join, items[::2], items[1::2]))
        items = [*joined, *items[2 * len(joined) :]]
    return items[0]
