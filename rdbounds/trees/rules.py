"""A tree in words: its branches, its indented rules, and a row of a table for each leaf."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import InputError, printable
from rdbounds.data.reading import GAP, Reading
from rdbounds.trees.skeleton import LEAF
from rdbounds.trees.splits import EVERY_VALUE, Evidence, Splits

MAX_DEPTH = 200
MAX_LINES = 100_000
LEAF_COLUMNS = ("rule", "prediction", *Evidence._fields)
CAVEAT = (
    "Each leaf shows its rows, their mean, and a 95% interval for that mean. "
    "The splits were chosen\n"
    "on the same rows, so the leaves differ more here than they will on new ones."
)
_OR_MISSING = " or is missing"
#: A prediction is shown with this many significant digits, at least and at most.
_LEAST_DIGITS = 4
_MOST_DIGITS = 15


class Range(NamedTuple):
    """The values of one feature that reach a node.

    They are the numbers above `low` and up to `high`, or else the levels that have these `ranks`.
    """

    low: float = -math.inf
    high: float = math.inf
    ranks: frozenset[int] | None = None
    #: Whether gaps reach the node.
    gaps: bool = True
    #: Whether a split on the way learned where to send gaps, from fitted rows that had some.
    learned: bool = False


class Branch(NamedTuple):
    """One side of a split."""

    #: The number of splits above this one.
    depth: int
    split: int
    #: Whether this is the right side.
    right: bool
    feature: int
    #: The number of the branch's first leaf, and how many leaves it holds.
    first: int
    size: int
    #: What this split alone asks of its feature.
    test: Range
    #: What the whole path asks of each feature.
    cell: dict[int, Range]
    #: Whether no branch below this one is given, because it is a leaf or is at the greatest depth.
    last: bool


class _Node(NamedTuple):
    """A split as a walk reaches it, with the number of its first leaf and the cell that it cuts."""

    depth: int
    split: int
    first: int
    cell: dict[int, Range]


def branches(tree: Splits, max_depth: float = math.inf) -> Iterator[Branch]:
    """Yield the branches down to `max_depth`, depth first and left before right."""
    if tree.n_leaves == 1 or max_depth == 0:
        return
    whole = {j: Range(*span) for j, span in tree.spans.items()}
    whole |= {j: Range(ranks=frozenset(coding.ranks)) for j, coding in tree.codings.items()}
    root = _Node(depth=0, split=0, first=0, cell=whole)
    # Each item is a split and whether its right side is meant. The last item is taken first.
    waiting = [(root, True), (root, False)]
    while waiting:
        node, is_right = waiting.pop()
        child = int(tree.right[node.split] if is_right else tree.left[node.split])
        branch = _branch(tree, node, is_right, child, max_depth)
        yield branch

        if not branch.last:
            below = _Node(node.depth + 1, child, branch.first, branch.cell)
            waiting += [(below, True), (below, False)]


def _branch(tree: Splits, node: _Node, is_right: bool, child: int, max_depth: float) -> Branch:
    """One side of a node's split, which leads to this child."""
    j = int(tree.feature[node.split])
    before = node.cell.get(j, Range())
    test = _test(tree, node.split, is_right, before)
    after = test._replace(low=max(before.low, test.low), high=min(before.high, test.high))

    first = node.first
    if is_right:
        first += int(tree.leaf_counts[tree.left[node.split]])
    return Branch(
        depth=node.depth,
        split=node.split,
        right=is_right,
        feature=j,
        first=first,
        size=int(tree.leaf_counts[child]),
        test=test,
        cell={**node.cell, j: after},
        last=child == LEAF or node.depth + 1 == max_depth,
    )


def _test(tree: Splits, i: int, is_right: bool, before: Range) -> Range:
    """What one side of split i asks of its feature, whose range is `before` at the split."""
    test = Range(
        gaps=before.gaps and tree.gaps_right[i] == is_right,
        learned=before.learned or i in tree.gaps,
    )
    if before.ranks is not None:
        left = tree.ranks_left(i)
        return test._replace(ranks=before.ranks - left if is_right else before.ranks & left)
    cut = float(tree.threshold[i])
    if tree.feature[i] in tree.spans:
        # This feature's thresholds are fractions of the cell's own interval.
        cut = before.low + cut * (before.high - before.low)
    return test._replace(low=cut) if is_right else test._replace(high=cut)


def condition(tree: Splits, j: int, values: Range, name: str) -> str:
    """A range of feature j in the table's own terms. Gaps are named if fitted rows had some."""
    reading = tree.readings.get(j)
    names_gaps = values.gaps and values.learned
    if values.ranks is not None:
        coding = zip(*tree.codings[j], strict=True)
        labels = [label for label, rank in coding if rank in values.ranks]
        if reading and GAP in labels:
            labels.remove(GAP)
            names_gaps = True
        if names_gaps and not labels:
            return f"{name} is missing"
        text = f"{name} in {{{', '.join(map(repr, labels))}}}"
    elif values.low >= EVERY_VALUE or values.high <= -EVERY_VALUE:
        return f"{name} is missing"
    else:
        text = _interval(reading, values.low, values.high, name)
    return text + _OR_MISSING if names_gaps else text


def _interval(reading: Reading | None, low: float, high: float, name: str) -> str:
    """The condition that a column is above `low` and at most `high`, in the column's own terms."""
    holds_no = low < 0 <= high
    holds_yes = low < 1 <= high
    if reading and reading.kind == "yes/no" and holds_no != holds_yes:
        return f"{name} is {reading.show(holds_yes)}"
    show = reading.show if reading and not reading.labels else "{:.6g}".format
    has_low = low > -EVERY_VALUE
    has_high = high < EVERY_VALUE
    if has_low and has_high:
        return f"{show(low)} < {name} <= {show(high)}"
    if has_low:
        return f"{name} > {show(low)}"
    if has_high:
        return f"{name} <= {show(high)}"
    return f"{name} is not missing"


def rules(tree: Splits, max_depth: int, names: Sequence[str] | None) -> str:
    """The tree as an indented row of text for each branch. `names` replace the tree's own."""
    if names is not None and len(names) != tree.n_features:
        raise InputError(
            "names", f"must have one entry per feature ({tree.n_features}); got {len(names)}"
        )
    texts = []
    shows_a_leaf = tree.n_leaves == 1
    for branch in islice(branches(tree, max_depth), MAX_LINES + 1):
        j = branch.feature
        name = tree.name(j) if names is None else names[j]
        text = "|   " * branch.depth + condition(tree, j, branch.test, name)
        if branch.last:
            text += f": {_outcome(tree, branch.first, branch.size)}"
        texts.append(text)
        if branch.size == 1:
            shows_a_leaf = True
    if len(texts) > MAX_LINES:
        raise InputError(
            "max_depth",
            f"must be small enough to give at most {MAX_LINES:,} lines; got {max_depth}",
        )
    if not texts:
        texts.append(_outcome(tree, 0, tree.n_leaves))
    page = "\n".join(map(printable, texts))
    if tree.evidence and shows_a_leaf:
        return f"{page}\n\n{CAVEAT}"
    return page


def leaf_rows(tree: Splits, values: Sequence[float]) -> list[dict[str, Any]]:
    """The `LEAF_COLUMNS` of each leaf, with None for the evidence if the tree keeps none."""
    if tree.evidence:
        evidence = [column.tolist() for column in tree.evidence]
    else:
        evidence = [[None] * len(values) for _ in Evidence._fields]
    rows = zip(_leaf_rules(tree), values, *evidence, strict=True)
    return [dict(zip(LEAF_COLUMNS, row, strict=True)) for row in rows]


def _leaf_rules(tree: Splits) -> Iterator[str]:
    """Yield each leaf's whole rule, which names each feature once, in the order of the path."""
    if tree.n_leaves == 1:
        yield "all rows"
    path: list[int] = []
    for branch in branches(tree):
        path[branch.depth :] = [branch.feature]
        if not branch.last:
            continue
        parts = [condition(tree, j, branch.cell[j], tree.name(j)) for j in dict.fromkeys(path)]
        if len(parts) > 1:
            parts = [f"({part})" if part.endswith(_OR_MISSING) else part for part in parts]
        yield " and ".join(parts)


def predicted(tree: Splits) -> tuple[str, Callable[[float], str]]:
    """The name of what the leaves predict, which may be empty, and how to write such a value."""
    assert tree.values is not None
    name, reading = tree.target or ("", Reading())
    if reading.kind == "yes/no":
        name = f"P({name} = {reading.show(1)})"
        reading = Reading()
    digits = _LEAST_DIGITS
    spread = np.ptp(tree.values)
    if spread:
        # The leading digits that all leaves share do not count.
        shared_digits = int(math.log10(max(1, np.abs(tree.values).max() / spread)))
        digits = min(_MOST_DIGITS, digits + shared_digits)
    return name, lambda value: reading.show(value, digits)


def _outcome(tree: Splits, first: int, count: int) -> str:
    """What a leaf predicts, or the range of the predictions of `count` leaves from `first` on."""
    if tree.values is None:
        return f"leaf {first}" if count == 1 else f"{count:,} leaves"
    name, show = predicted(tree)
    values = tree.values[first : first + count]
    if count > 1:
        extent = f"{name} from {show(values.min())} to {show(values.max())}"
        return f"{count:,} leaves, {extent if name else extent.lstrip()}"
    text = f"{name} = {show(values[0])}" if name else show(values[0])
    if tree.evidence is None:
        return text
    n_rows, mean, low, high = (column[first] for column in tree.evidence)
    rows = "1 row" if n_rows == 1 else f"{n_rows:,} rows"
    return f"{text}  [{rows}, mean {show(mean)}, {show(low)} to {show(high)}]"
