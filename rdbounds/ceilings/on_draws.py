"""Trees whose cells have no closed form: grown on noise-free draws, then pruned by their risk on those."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, ndtri

from rdbounds._core import Array
from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.pruning import best_subtree, within_budget
from rdbounds.cells.classes import one_leaf, tree_on
from rdbounds.features import Coding, Discrete, latent
from rdbounds.models import FullModel, Structure
from rdbounds.risk import Budget, Question, Tally, measuring_draws, ranked, risk_parts
from rdbounds.risk.sampling import GROWING, Draws, affordable, draws
from rdbounds.trees import LEAF, Search, Tree, level_by_level, numbers

_CUTS = 16384
_MOST_FEATURES, _MOST_DEPTH = 24, 128
#: Fewer draws than this cannot show that a leaf is permissible.
_LEAST_DRAWS = 24
_FIRST_DRAWS = 2**18
_DRAWS_PER_LEAF = 200
#: Up to this many leaves, the search that looks ahead competes too. It sees this many values, in this many bins.
#: Greedy growth does worse on interactions, so there it goes further.
_SMALL, _AHEAD_VALUES, _AHEAD_BINS = 64, 2**18, 256


class Criterion(NamedTuple):
    """How splits are scored. No one style is best for all models."""

    #: The weight of what a split explains of its own component, beside f. It looks past components that cancel.
    own: float
    #: The score is divided by this power of the split's entropy.
    uneven: float


_STYLES = (Criterion(0.5, -0.2), Criterion(0.0, 0.5), Criterion(0.9, 0.0))


class Column(NamedTuple):
    feature: int
    cuts: Array
    #: For each draw, the number of cuts below it, and its component.
    code: Array
    component: Array
    coding: Coding | None


def search(question: Question, floor: float) -> Iterator[Candidate]:
    model = question.model
    count = affordable(model, _FIRST_DRAWS)
    columns = _columns(model, sample := draws(model, count, GROWING))
    tree = _best(question, sample, columns, _STYLES[: 1 if model.terms else None])
    more = affordable(model, max(_FIRST_DRAWS, _DRAWS_PER_LEAF * tree.n_leaves))
    if more > count:
        larger = draws(model, more, GROWING)
        tree = _best(question, larger, _columns(model, larger), _STYLES[:1])
    tree = _surely_permissible(question, tree)
    spent = isinstance(question, Budget) and tree.n_leaves == question.leaves
    limited = tree.n_leaves * 4 * _LEAST_DRAWS > more and not spent
    yield Candidate(one_leaf(model), "grown")
    yield Candidate(
        tree,
        "grown",
        note="the best tree has more leaves than can be grown on draws" if limited else None,
    )
    if tree.n_leaves <= (most := _SMALL * (8 if model.terms else 1)) and model.variance:
        leaves = (
            question.leaves if isinstance(question, Budget) else max(_SMALL, tree.n_leaves * 3 // 2)
        )
        tree = _looked_ahead(question, sample, columns, min(leaves, most))
        yield Candidate(_surely_permissible(question, tree), "grown")


def _best(
    question: Question, sample: Draws, columns: list[Column], styles: tuple[Criterion, ...]
) -> Tree:
    model, found = question.model, list[Tree]()
    for style in styles:
        tree = _grow(question, sample, columns, style)
        cells = Tally.of(model, tree, sample).cells()
        if isinstance(question, Budget):
            found += within_budget(question, tree, cells)
        else:
            found.append(best_subtree(question, tree, cells))
        if found[-1].n_leaves * _DRAWS_PER_LEAF > len(sample.f):
            break
    risks = [
        risk_parts(question, Tally.of(model, tree, sample).cells()).sum()
        for tree in found
        if len(found) > 1
    ]
    return found[np.argmin(risks or 0)]


def _looked_ahead(question: Question, sample: Draws, columns: list[Column], leaves: int) -> Tree:
    """The tree of `fit`'s search. It finds splits that pay only through those below them, but its bins are fixed."""
    effort = 2 if question.model.terms and len(columns) <= 10 and leaves <= 256 else 1
    rows, unit = effort * min(_AHEAD_VALUES // len(columns), 2**16), float(np.var(sample.f)) or 1.0
    # Where many features interact and none leads, each is cut seldom, so fewer bins do.
    shared = (
        question.model.terms
        and question.model.influence.max() < 0.1 * question.model.influence.sum()
    )
    strides = [len(column.cuts) // (_AHEAD_BINS // (4 if shared else 1)) + 1 for column in columns]
    bins = np.column_stack([column.code[:rows] for column in columns]) // strides
    least, price = (
        max(_LEAST_DRAWS, int(1.3 * question.least_mass * rows)),
        question.sigma2 / question.n / unit,
    )
    f, unordered = sample.f[:rows] / math.sqrt(unit), np.zeros(len(columns), dtype=bool)
    search = Search(bins, f, unordered, 0.7 * price, weights=sample.weight[:rows], min_leaf=least)
    nodes = search.best(leaves, tries=4 * effort, halves=4)
    kept, *children = nodes.cut_to(nodes.left >= 0)
    column, bins_left = nodes.feature[kept], (~nodes.goes_right[kept]).sum(axis=1)
    tree = _tree(question, columns, column, bins_left * np.take(strides, column) - 1, children)
    return best_subtree(question, tree, Tally.of(question.model, tree, sample).cells())


def _tree(
    question: Question, columns: list[Column], column: Array, code: Array, children: Any
) -> Tree:
    """`code` is the last that goes left at each split."""
    threshold = np.array([columns[k].cuts[at] for k, at in zip(column, code, strict=True)])
    codings = {one.feature: one.coding for one in columns}
    return tree_on(
        question.model,
        np.array([columns[k].feature for k in column]),
        threshold,
        *children,
        own=codings,
    )


def _surely_permissible(question: Question, tree: Tree) -> Tree:
    """Where fresh draws cannot show a child to be permissible, its sibling's subtree takes the split's place."""
    while question.min_leaf and tree.n_leaves > 1:
        tally = Tally.of(question.model, tree, measuring_draws(question.model, tree.n_leaves))
        masses = tally.least_masses()[tally.children]
        failed = masses.min(axis=0) < question.least_mass
        if not failed.any():
            break
        larger, heir = (
            np.where(masses[0] > masses[1], tree.left, tree.right),
            np.append(np.arange(len(failed)), LEAF),
        )
        for layer in reversed(tree.layers):
            heir[layer] = np.where(failed[layer], heir[larger[layer]], layer)
        left, right, reached = heir[tree.left], heir[tree.right], np.zeros(len(heir), dtype=bool)
        reached[heir[0]] = True
        for layer in tree.layers:
            reached[left[layer[reached[layer]]]] = reached[right[layer[reached[layer]]]] = True
        kept, number = reached[:-1], numbers(reached[:-1])
        tree = tree.with_splits(
            tree.feature[kept], tree.threshold[kept], number[left[kept]], number[right[kept]]
        )
    return tree


def _columns(model: FullModel, sample: Draws) -> list[Column]:
    """The features that are worth cutting. One with no effect may be, through those that it is correlated with."""
    worth = model.influence
    if model.structure is Structure.COPULA:
        parts = map(latent.unscaled, map(model.feature, range(model.d)))
        slopes = np.array([factor * latent.slope(shape) for shape, factor in parts])
        worth = np.maximum(worth, (model.correlation @ slopes) ** 2)
    columns = []
    for j in np.argsort(-worth, kind="stable")[
        : min(np.count_nonzero(worth), _MOST_FEATURES)
    ].tolist():
        feature, coding = model.feature(j), _coding(model, j, sample)
        x = ranked(model, j, coding, sample.columns[j])
        if feature.levels:
            cuts = feature.in_cutting_order(coding).bins(_CUTS).cuts
        else:
            cuts = np.unique(
                latent.value_at(feature, math.sqrt(3) * ndtri(np.arange(1, _CUTS) / _CUTS))
            )
        component = feature.evaluate(sample.columns[j]) - feature.mean
        if model.influence[j] > model.variances[j]:
            # An interaction may have no effect on average, so a cut through the middle is given some worth.
            rank = np.searchsorted(np.sort(x[:4096]), x) / 4096
            component = (rank - 0.5) * math.sqrt(6 * model.influence[j])
        component = (component / math.sqrt(model.influence.sum())).astype(np.float32)
        columns.append(
            Column(j, cuts, np.searchsorted(cuts, x).astype(np.int32), component, coding)
        )
    return columns


def _coding(model: FullModel, j: int, sample: Draws) -> Coding | None:
    """Unordered levels that interact are ranked along the direction in which f differs most between them."""
    own, terms = model.feature(j), [term for term in model.terms if j in term.features]
    if own.ordered or not terms or not isinstance(own, Discrete):
        return own.coding()
    points = dict(enumerate(sample.columns[:, : min(256, 2**22 // len(own.all_x))])) | {
        j: own.all_x[:, None]
    }
    f = sum((term.evaluate(points) for term in terms), own.all_effect[:, None])
    along = np.linalg.svd(f - own.all_mass @ f, full_matrices=False)[0][:, 0]
    return Coding(own.labels or (), tuple(along.argsort().argsort().tolist()))


def _grow(question: Question, sample: Draws, columns: list[Column], style: Criterion) -> Tree:
    """A level at a time, past any split that could pay for its leaf."""
    unit = float(question.model.influence.sum()) or 1.0
    weight, f = sample.weight / sample.weight.sum(), sample.f / math.sqrt(unit)
    rows, node = np.arange(len(f)), np.zeros(len(f), dtype=np.int32)
    levels: list[tuple[Array, Array, Array]] = []
    gains, price = np.zeros(0), 0.7 * question.sigma2 / question.n / unit
    most = question.leaves if isinstance(question, Budget) else question.n
    while len(rows):
        w = weight[rows]
        residual = f[rows] - (np.bincount(node, w * f[rows]) / np.bincount(node, w))[node]
        column, code, gain = _best_splits(question, columns, style, rows, node, w, w * residual)
        split = (column >= 0) & (np.bincount(node, w * residual**2) > max(price, 1e-24))
        split &= len(levels) < min(most, _MOST_DEPTH)
        levels.append((split, column[split], code[split]))
        gains = np.append(gains, gain[split])
        if len(gains) > most:
            price = max(price, np.partition(gains, -most)[-most])
        rows, node = rows[split[node]], node[split[node]]
        right = np.zeros(len(rows), dtype=np.int32)
        for k in np.unique(column[split]):
            at = np.flatnonzero(column[node] == k)
            right[at] = columns[k].code[rows[at]] > code[node[at]]
        node = 2 * (np.cumsum(split, dtype=np.int32) - 1)[node] + right
        order = np.argsort(node, kind="stable")
        rows, node = rows[order], node[order]
    split, column, code = map(np.concatenate, zip(*levels, strict=True))
    return _tree(question, columns, column, code, level_by_level(split))


def _best_splits(
    question: Question,
    columns: list[Column],
    style: Criterion,
    rows: Array,
    node: Array,
    weight: Array,
    moment: Array,
) -> tuple[Array, Array, Array]:
    """For each node: a column or −1, the last code that goes left, and the fall in bias. Rows are sorted by node."""
    counts = np.bincount(node)
    nodes, starts = np.arange(len(counts)), np.cumsum(counts) - counts
    bins = int(np.clip(len(rows) // (16 * len(nodes)), 16, 256))
    best, chosen, last, gain = (
        np.zeros(len(nodes)),
        np.full(len(nodes), -1),
        *np.zeros((2, len(nodes))),
    )

    def below(index: Array, values: Array | None) -> Array:
        return np.bincount(index, values, len(nodes) * bins).reshape(-1, bins).cumsum(axis=1)

    for k, column in enumerate(columns):
        code = column.code[rows]
        low = np.minimum.reduceat(code, starts)
        span = np.maximum.reduceat(code, starts) - low + 1
        index = node * np.intp(bins) + (code - np.repeat(low, counts)) * bins // np.repeat(
            span, counts
        )
        count, mass = below(index, None), below(index, weight)
        allowed, total = np.ones(mass.shape, dtype=bool), mass[:, -1:]
        for inside, share in ((count, mass), (count[:, -1:] - count, total - mass)):
            allowed &= (inside >= _LEAST_DRAWS) & (
                share * (1 - 4.8 / np.sqrt(inside + 1)) >= question.least_mass
            )
        left = np.where(allowed, mass / total, 0.5).clip(1e-300, 1 - 1e-16)
        factor = allowed / (total * left * (1 - left))
        fall = below(index, moment) ** 2 * factor
        score = (1 - style.own) * fall
        if style.own:
            own = below(index, weight * column.component[rows])
            score += style.own * (own - left * own[:, -1:]) ** 2 * factor
        score /= (entr(left) + entr(1 - left)) ** style.uneven
        at = score.argmax(axis=1)
        better = score[nodes, at] > best
        best[better], chosen[better], gain[better] = (
            score[nodes, at][better],
            k,
            fall[nodes, at][better],
        )
        last[better] = (low + ((at + 1) * span - 1) // bins)[better]
    return chosen, last.astype(int), gain
