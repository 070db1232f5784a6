"""Gives each wanted item a call of its own. Equal items form one group, so that a long trace costs no more a call."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, count, islice

# For each group, the calls that would satisfy one of its items, in rising order.
Options = Mapping[str, Sequence[int]]


def in_order(groups: Sequence[str], options: Options) -> list[int | None]:
    """`groups` has each item's. The earliest call always leaves the most for the items after it."""
    chosen: list[int | None] = []
    last = -1
    for calls in map(options.__getitem__, groups):
        if (place := bisect_right(calls, last)) < len(calls):
            last = calls[place]
        chosen.append(last if place < len(calls) else None)
    return chosen


def in_any_order(groups: Sequence[str], options: Options) -> list[int | None]:
    """With as many items served as can be."""
    sizes = Counter(groups)
    if (given := _narrowest_first(sizes, options)) is None:
        given = _by_flow(sizes, options)
    unused = {group: iter(calls) for group, calls in given.items()}
    return [next(unused[group], None) for group in groups]


def _narrowest_first(sizes: Mapping[str, int], options: Options) -> Options | None:
    """None if a group goes short, and another might have given way to it."""
    taken: set[int] = set()
    given = {}
    for group in sorted(sizes, key=lambda group: len(options[group])):
        given[group] = list(islice((call for call in options[group] if call not in taken), sizes[group]))
        if len(given[group]) < min(sizes[group], len(options[group])):
            return None
        taken.update(given[group])
    return given


def _by_flow(sizes: Mapping[str, int], options: Options) -> Options:
    from scipy.sparse import csr_array  # slow to import, and rarely needed
    from scipy.sparse.csgraph import maximum_flow

    # The nodes are the calls, then the groups, then these two.
    calls = 1 + max(chain.from_iterable(options.values()))
    nodes = dict(zip(sizes, count(calls)))
    source, sink = calls + len(nodes), calls + len(nodes) + 1
    edges = [(call, sink, 1) for call in range(calls)]
    for group, node in nodes.items():
        edges += [(source, node, sizes[group]), *((node, call, 1) for call in options[group])]
    starts, ends, capacities = zip(*edges, strict=True)
    graph = csr_array((capacities, (starts, ends)), shape=(sink + 1, sink + 1), dtype="int32")
    flow = maximum_flow(graph, source, sink).flow > 0
    return {group: flow.indices[flow.indptr[node] : flow.indptr[node + 1]].tolist() for group, node in nodes.items()}
