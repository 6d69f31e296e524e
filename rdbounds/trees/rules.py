"""A tree in words: its branches, each with the values that reach it; its indented rules; and a row for each leaf."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import InputError, printable
from rdbounds.data.reading import GAP, Reading
from rdbounds.trees.splits import EVERY_VALUE, LEAF, Evidence, Splits


class Range(NamedTuple):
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
        test = Range(
            gaps=old.gaps and tree.gaps_right[i] == right, learned=old.learned or i in tree.gaps
        )
        if old.ranks is None:
            test = test._replace(low=cut) if right else test._replace(high=cut)
        else:
            test = test._replace(
                ranks=old.ranks - tree.ranks_left(i) if right else old.ranks & tree.ranks_left(i)
            )
        cell = {**cell, j: test._replace(low=max(old.low, test.low), high=min(old.high, test.high))}
        child = int(tree.right[i] if right else tree.left[i])
        first += right * int(tree.leaf_counts[tree.left[i]])
        last = child == LEAF or depth + 1 == max_depth
        yield Branch(depth, i, right, j, first, int(tree.leaf_counts[child]), test, cell, last)
        waiting += [(depth + 1, child, side, first, cell) for side in (True, False) if not last]


def condition(tree: Splits, j: int, values: Range, name: str) -> str:
    """The range in the table's own terms. Gaps are named only where the fitted rows had some."""
    reading, gaps = tree.readings.get(j), values.gaps and values.learned
    if values.ranks is not None:
        labels = [
            label for label, rank in zip(*tree.codings[j], strict=True) if rank in values.ranks
        ]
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
    return (
        f"{name} > {show(low)}"
        if above
        else f"{name} <= {show(high)}"
        if below
        else f"{name} is not missing"
    )


MAX_DEPTH = 200
MAX_LINES = 100_000
LEAF_COLUMNS = ("rule", "prediction", *Evidence._fields)
CAVEAT = (
    "Each leaf shows its rows, their mean, and a 95% interval for that mean. The splits were chosen\n"
    "on the same rows, so the leaves differ more here than they will on new ones."
)


def rules(tree: Splits, max_depth: int, names: Sequence[str] | None) -> str:
    if names is not None and len(names) != tree.n_features:
        raise InputError(
            "names", f"must have one entry per feature ({tree.n_features}); got {len(names)}"
        )
    lines, leaves = [], tree.n_leaves == 1
    for branch in islice(branches(tree, max_depth), MAX_LINES + 1):
        j = branch.feature
        rule = "|   " * branch.depth + condition(
            tree, j, branch.test, tree.name(j) if names is None else names[j]
        )
        lines.append(
            f"{rule}: {_outcome(tree, branch.first, branch.size)}" if branch.last else rule
        )
        leaves |= branch.size == 1
    if len(lines) > MAX_LINES:
        raise InputError(
            "max_depth",
            f"must be small enough to give at most {MAX_LINES:,} lines; got {max_depth}",
        )
    text = "\n".join(map(printable, lines or [_outcome(tree, 0, tree.n_leaves)]))
    return f"{text}\n\n{CAVEAT}" if tree.evidence and leaves else text


def leaf_rows(tree: Splits, values: Sequence[float]) -> list[dict[str, Any]]:
    """`LEAF_COLUMNS` for each leaf, with None where the tree keeps no evidence. A rule names each feature once."""
    found, path = [], list[int]()
    for branch in branches(tree):
        path[branch.depth :] = [branch.feature]
        if branch.last:
            parts = [condition(tree, j, branch.cell[j], tree.name(j)) for j in dict.fromkeys(path)]
            found.append(
                " and ".join(
                    f"({x})" if x.endswith("or is missing") and parts[1:] else x for x in parts
                )
            )
    evidence = (
        [column.tolist() for column in tree.evidence]
        if tree.evidence
        else [[None] * len(values)] * 4
    )
    rows = zip(found or ["all rows"], values, *evidence, strict=True)
    return [dict(zip(LEAF_COLUMNS, row, strict=True)) for row in rows]


def predicted(tree: Splits) -> tuple[str, Callable[[float], str]]:
    """What the leaves predict, and how to write one such value."""
    assert tree.values is not None
    name, reading = tree.target or ("", Reading())
    if reading.kind == "yes/no":
        name, reading = f"P({name} = {reading.show(1)})", Reading()
    # Four digits, and more where the leaves differ only in the later ones.
    spread, size = np.ptp(tree.values), np.abs(tree.values).max()
    digits = min(15, 4 + int(math.log10(max(1, size / spread)))) if spread else 4
    return name, lambda value: reading.show(value, digits)


def _outcome(tree: Splits, first: int, count: int) -> str:
    """What a leaf predicts, or the range of a run of leaves."""
    if tree.values is None:
        return f"leaf {first}" if count == 1 else f"{count:,} leaves"
    (name, show), run = predicted(tree), tree.values[first : first + count]
    if count > 1:
        return (
            f"{count:,} leaves, {name}{' ' * bool(name)}from {show(run.min())} to {show(run.max())}"
        )
    text = f"{name} = {show(run[0])}" if name else show(run[0])
    if not tree.evidence:
        return text
    rows, mean, low, high = (column[first] for column in tree.evidence)
    return f"{text}  [{rows:,} row{'s' * int(rows != 1)}, mean {show(mean)}, {show(low)} to {show(high)}]"
