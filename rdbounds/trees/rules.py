"""A tree's top levels as text."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

from rdbounds._core.errors import InputError
from rdbounds.trees.tree import LEAF, Tree

MAX_LINES = 100_000
Intervals = dict[int, tuple[float, float]]


def rules(tree: Tree, max_depth: int, names: Sequence[str] | None) -> str:
    if names is not None and len(names) != tree.n_features:
        raise InputError("names", f"must have one entry per feature ({tree.n_features}); got {len(names)}")
    if tree.n_leaves == 1 or max_depth == 0:
        return "leaf 0" if tree.n_leaves == 1 else f"{tree.n_leaves:,} leaves"

    def lines(node: int, depth: int, first_leaf: int, cell: Intervals) -> Iterator[str]:
        j, cut = int(tree.feature[node]), float(tree.threshold[node])
        low, high = cell.get(j, (-math.inf, math.inf))
        if j in tree.spans:
            cut = low + cut * (high - low)
        name = tree.name(j) if names is None else names[j]
        for child, sign, interval in ((tree.left[node], "<=", (low, cut)), (tree.right[node], ">", (cut, high))):
            test = f"{sign} {cut:.6g}"
            if j in tree.codings:
                levels = zip(*tree.codings[j], strict=True)
                test = f"in {{{', '.join(repr(label) for label, rank in levels if interval[0] < rank <= interval[1])}}}"
            rule, count = f"{'|   ' * depth}{name} {test}", int(tree.leaf_counts[child])
            if child == LEAF:
                yield f"{rule}: leaf {first_leaf}"
            elif depth + 1 == max_depth:
                yield f"{rule}: {count:,} leaves"
            else:
                yield rule
                yield from lines(child, depth + 1, first_leaf, {**cell, j: interval})
            first_leaf += count

    text = list(islice(lines(0, 0, 0, dict(tree.spans)), MAX_LINES + 1))
    if len(text) > MAX_LINES:
        raise InputError("max_depth", f"must be small enough to give at most {MAX_LINES:,} lines; got {max_depth}")
    return "\n".join(text)
