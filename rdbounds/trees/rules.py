"""A tree's top levels as text."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from rdbounds._core.errors import InputError
from rdbounds._core.printable import printable
from rdbounds.data.reading import Reading
from rdbounds.trees.splits import LEAF, Splits

MAX_DEPTH = 200
MAX_LINES = 100_000
Intervals = dict[int, tuple[float, float]]


def rules(tree: Splits, max_depth: int, names: Sequence[str] | None) -> str:
    if names is not None and len(names) != tree.n_features:
        raise InputError("names", f"must have one entry per feature ({tree.n_features}); got {len(names)}")
    if tree.n_leaves == 1 or max_depth == 0:
        return printable(_outcome(tree, 0, tree.n_leaves))
    level_sets = tree.level_sets()

    def lines(node: int, depth: int, first_leaf: int, cell: Intervals) -> Iterator[str]:
        j, cut = int(tree.feature[node]), float(tree.threshold[node])
        low, high = cell.get(j, (-math.inf, math.inf))
        if j in tree.spans:
            cut = low + cut * (high - low)
        name = tree.name(j) if names is None else names[j]
        for side, (child, interval) in enumerate(((tree.left[node], (low, cut)), (tree.right[node], (cut, high)))):
            if j in tree.codings:
                ranks = tree.codings[j].ranks
                inside = level_sets[node][side] if node in level_sets else _between(ranks, *interval)
                test = (
                    f"in {{{', '.join(repr(a) for a, rank in zip(*tree.codings[j], strict=True) if rank in inside)}}}"
                )
            else:
                test = _comparison(tree.readings.get(j), cut, side)
            rule, count = f"{'|   ' * depth}{name} {test}", int(tree.leaf_counts[child])
            if child == LEAF or depth + 1 == max_depth:
                yield f"{rule}: {_outcome(tree, first_leaf, count)}"
            else:
                yield rule
                yield from lines(int(child), depth + 1, first_leaf, {**cell, j: interval})
            first_leaf += count

    text = list(islice(lines(0, 0, 0, dict(tree.spans)), MAX_LINES + 1))
    if len(text) > MAX_LINES:
        raise InputError("max_depth", f"must be small enough to give at most {MAX_LINES:,} lines; got {max_depth}")
    return "\n".join(map(printable, text))


def _between(ranks: Sequence[int], low: float, high: float) -> list[int]:
    return [rank for rank in ranks if low < rank <= high]


def _comparison(reading: Reading | None, cut: float, side: int) -> str:
    if reading and reading.kind == "yes/no":
        return f"is {reading.show(side)}" if 0 <= cut < 1 else f"{('<=', '>')[side]} {cut:.6g}"
    return f"{('<=', '>')[side]} {reading.show(cut) if reading else format(cut, '.6g')}"


def _outcome(tree: Splits, first: int, count: int) -> str:
    """What a leaf predicts, or the range of a run of leaves."""
    if tree.values is None:
        return f"leaf {first}" if count == 1 else f"{count:,} leaves"
    name, reading = tree.target or ("", Reading())
    if reading.kind == "yes/no":
        name, reading = f"P({name} = {reading.show(1)})", Reading()
    # Four digits, and more where the leaves differ only in the later ones.
    spread, size = np.ptp(tree.values), np.abs(tree.values).max()
    digits = min(15, 4 + int(math.log10(max(1, size / spread)))) if spread else 4
    run = tree.values[first : first + count]
    low, high = reading.show(float(run.min()), digits), reading.show(float(run.max()), digits)
    if count == 1:
        return f"{name} = {low}" if name else low
    return f"{count:,} leaves, {name}{' ' * bool(name)}from {low} to {high}"
