"""A tree's branches from top to bottom, each with the values that reach it, and those in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from rdbounds.data.reading import GAP, Reading
from rdbounds.trees.splits import EVERY_VALUE, LEAF, Splits


@dataclass(frozen=True)
class Range:
    """The values of one feature that reach a node: those above `low` and up to `high`, or the levels of `ranks`."""

    low: float = -math.inf
    high: float = math.inf
    ranks: frozenset[int] | None = None
    #: Whether gaps reach it, and whether a split on the way learned where to send them.
    gaps: bool = True
    learned: bool = False


class Branch(NamedTuple):
    """One side of a split, which holds `size` leaves from number `first` on."""

    depth: int
    split: int
    right: bool
    feature: int
    first: int
    size: int
    #: What this split alone asks of its feature, and what the whole path asks of each.
    test: Range
    cell: dict[int, Range]
    #: Whether the walk goes no deeper.
    last: bool


def branches(tree: Splits, max_depth: float = math.inf) -> Iterator[Branch]:
    """Depth first, left before right."""
    root = {j: Range(*span) for j, span in tree.spans.items()}
    root |= {j: Range(ranks=frozenset(coding.ranks)) for j, coding in tree.codings.items()}
    waiting = [(0, 0, side, 0, root) for side in (True, False) if tree.n_leaves > 1 and max_depth]
    while waiting:
        depth, i, right, first, cell = waiting.pop()
        j, cut = int(tree.feature[i]), float(tree.threshold[i])
        old = cell.get(j, Range())
        if j in tree.spans:
            cut = old.low + cut * (old.high - old.low)
        test = Range(gaps=old.gaps and tree.gaps_right[i] == right, learned=old.learned or i in tree.gaps)
        if old.ranks is None:
            test = replace(test, low=cut) if right else replace(test, high=cut)
        else:
            test = replace(test, ranks=old.ranks - tree.ranks_left(i) if right else old.ranks & tree.ranks_left(i))
        cell = {**cell, j: replace(test, low=max(old.low, test.low), high=min(old.high, test.high))}
        child = int(tree.right[i] if right else tree.left[i])
        first += right * int(tree.leaf_counts[tree.left[i]])
        last = child == LEAF or depth + 1 == max_depth
        yield Branch(depth, i, right, j, first, int(tree.leaf_counts[child]), test, cell, last)
        waiting += [(depth + 1, child, side, first, cell) for side in (True, False) if not last]


def condition(tree: Splits, j: int, values: Range, name: str) -> str:
    """The range in the table's own terms. Gaps are named only where the fitted rows had some."""
    reading, gaps = tree.readings.get(j), values.gaps and values.learned
    if values.ranks is not None:
        labels = [label for label, rank in zip(*tree.codings[j], strict=True) if rank in values.ranks]
        if reading and GAP in labels:
            gaps, labels = True, [label for label in labels if label != GAP]
        text = f"{name} in {{{', '.join(map(repr, labels))}}}" if labels or not gaps else ""
    elif values.low >= EVERY_VALUE or values.high <= -EVERY_VALUE:
        text = ""
    else:
        text = _interval(reading, values.low, values.high, name)
    return f"{text} or is missing" if text and gaps else text or f"{name} is missing"


def _interval(reading: Reading | None, low: float, high: float, name: str) -> str:
    show = reading.show if reading and not reading.labels else "{:.6g}".format
    above, below = low > -EVERY_VALUE, high < EVERY_VALUE
    if reading and reading.kind == "yes/no" and (low < 0 <= high) != (low < 1 <= high):
        return f"{name} is {reading.show(low < 1 <= high)}"
    if above and below:
        return f"{show(low)} < {name} <= {show(high)}"
    return f"{name} > {show(low)}" if above else f"{name} <= {show(high)}" if below else f"{name} is not missing"
