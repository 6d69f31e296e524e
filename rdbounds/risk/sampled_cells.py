"""A tree's cells estimated on draws, with the sampling error of what follows from them."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from rdbounds._core import Array, InputError
from rdbounds.features import Coding, Discrete, Feature, latent
from rdbounds.laws import Moments, pool, pool_ranges
from rdbounds.models import FullModel
from rdbounds.risk.draws import MEASURING, Draws, affordable, draws
from rdbounds.risk.walk import Nodes, Walk, walk
from rdbounds.trees import LEAF, Tree, unshared

MAX_LEAVES = 200_000
STANDARD_ERRORS = 3
#: The chance that a normal error exceeds three standard errors.
_CHANCE = 0.00135
_GROUPS = 32


def measuring_draws(model: FullModel, leaves: int = 1) -> Draws:
    return draws(model, affordable(model, 2**19 if leaves <= 1000 else 2**21), MEASURING)


def ranked(model: FullModel, j: int, coding: Coding | None, column: Array) -> Array:
    """Values of feature j as the thresholds of a tree with this coding see them."""
    if coding is None:
        return column
    feature, (levels, index) = model.feature(j), np.unique(column, return_inverse=True)
    if feature.recoded(coding) is None:
        raise InputError("tree", f"must know every level of {model.name(j)}; it has {coding.labels}")
    own, rank = feature.coding(), dict(zip(coding.labels, coding.ranks, strict=True))
    labels = [own.labels[int(x)] for x in levels] if own and isinstance(own.labels[0], str) else levels.tolist()
    return np.array([rank[label] for label in labels], dtype=float)[index]


def listed(model: FullModel, features: Sequence[int]) -> Draws:
    """Every combination of these finite features' levels, in cutting order, weighted by its chance."""
    levels, chances = {}, list[Array]()
    for j in features:
        feature = model.feature(j)
        assert isinstance(feature, Discrete)
        order = np.argsort(ranked(model, j, feature.coding(), feature.x))
        levels[j], chances = feature.x[order], [*chances, feature.parts.mass[order]]
    columns: Any = dict(zip(levels, (x.ravel() for x in np.meshgrid(*levels.values(), indexing="ij")), strict=True))
    parts = [model.feature(j).evaluate(columns[j]) for j in features] + [term.evaluate(columns) for term in model.terms]
    weight = reduce(np.multiply.outer, chances).ravel()
    f = np.sum([part - part[weight.argmax()] for part in parts], axis=0)
    return Draws(columns, f - weight @ f, weight, 0 * f)


def exact_cells(model: FullModel, tree: Tree) -> Walk | None:
    """The cells of a model with interactions, if the levels of all the features that matter can be listed."""
    joined = [j for term in model.terms for j in term.features]
    features = sorted({*np.flatnonzero(model.variances).tolist(), *joined, *tree.features})
    sizes = [math.inf if (one := model.feature(j)).numerical else one.levels or math.inf for j in features]
    if not joined or len(sizes) > 32 or math.prod(sizes) > 2**17 or tree.n_leaves > MAX_LEAVES:
        return None
    sample = listed(model, features)
    tally = Tally(model, tree, sample)
    order, every = np.argsort(tally.node), np.arange(2 * tree.n_leaves - 1)
    points = Moments(sample.weight, sample.f, sample.unmet).take(order)
    nodes = pool_ranges(points, *(np.searchsorted(tally.node[order], every, side) for side in ("left", "right")))
    for layer in reversed(tally.tree.layers):
        for field, values in zip(nodes, pool(*map(nodes.take, tally.children[:, layer])), strict=True):
            field[layer] = values
    return tally.walk(nodes.mass.clip(1e-300), nodes.mean, nodes.variance)


class Tally:
    """The draws in each node of a tree, once shared splits are copied apart. Nodes are the splits, then the leaves."""

    def __init__(self, model: FullModel, tree: Tree, sample: Draws) -> None:
        tree = unshared(tree, absolute=True) if tree.spans or tree.n_leaves > len(tree.left) + 1 else tree
        self.model, self.tree, self.sample, splits = model, tree, sample, len(tree.left)
        values = np.empty((len(sample.f), len(tree.features)))
        for k, j in enumerate(tree.features):
            values[:, k] = ranked(model, j, tree.codings.get(j), sample.columns[j])
        self.node = splits + tree.route(values.astype(np.float32).astype(float) if tree.single_precision else values)
        self.children, first = np.array([tree.left, tree.right]), np.zeros(2 * splits + 1, dtype=int)
        for layer in tree.layers:
            starts = first[layer] + np.outer([0, 1], tree.leaf_counts[tree.left[layer]])
            below = np.where(self.children[:, layer] == LEAF, splits + starts, self.children[:, layer])
            self.children[:, layer], first[below] = below, starts
        self.sums = self.sums_of(slice(None))

    def sums_of(self, part: slice) -> Array:
        """For each node: the count, and the sums of w, w², wf and wf²."""
        node, f, weight = self.node[part], self.sample.f[part], self.sample.weight[part]
        terms = (np.ones(len(f)), weight, weight**2, weight * f, weight * (f * f + self.sample.unmet[part]))
        sums = np.array([np.bincount(node, term, 2 * len(self.tree.left) + 1) for term in terms])
        for layer in reversed(self.tree.layers):
            sums[:, layer] = sums[:, self.children[:, layer]].sum(axis=1)
        return sums

    def least_masses(self) -> Array:
        """Lower bounds on the masses of all nodes, which hold together as surely as three standard errors do."""
        count, weight, square = self.sums[:3]
        least = (weight - np.sqrt(2 * math.log(len(count) / _CHANCE) * square)) / count[0]
        return np.append(1.0, least[1:].clip(0))

    def cells(self, without: slice = slice(0)) -> Walk:
        count, weight, square, first, second = self.sums - self.sums_of(without)
        mass = np.where(count > 0, weight.clip(1e-300), 1) / weight[0]
        divisor = np.maximum(weight, 1e-300)
        mean = first / divisor
        freedom = weight - square / divisor
        variance = (second - first * mean).clip(0) / np.maximum(freedom, 1e-300)
        # A node with hardly two draws takes its parent's variance, which is larger on average.
        for layer in self.tree.layers:
            below = self.children[:, layer]
            mean[below] = np.where(count[below] > 0, mean[below], mean[layer])
            variance[below] = np.where((count[below] > 1) & (freedom[below] > 0), variance[below], variance[layer])
        return self.walk(mass, mean, variance)

    def walk(self, mass: Array, mean: Array, variance: Array) -> Walk:
        splits = len(self.tree.left)
        number = np.append(np.arange(splits), np.full(splits + 1, LEAF))
        nodes = Nodes(number, mass, mass, self.model.mean + mean, np.zeros(len(mass)), variance)
        children = nodes.take(self.children)
        shares, gap = children.mass / children.mass.sum(axis=0), children.mean[1] - children.mean[0]
        return Walk(nodes.take(np.arange(splits)), children, shares, gap, nodes.take(np.flatnonzero(number == LEAF)))


def estimate(model: FullModel, tree: Tree, parts_of: Callable[[Walk], Array]) -> tuple[Walk, Array, Array, float]:
    """The cells; the risk's parts, the bias first; their allowance for sampling, from a jackknife; and a lower
    confidence bound on the mass of every leaf at once.

    The known Var f serves as a control. With interactions it does not, as their grid can misjudge a step.
    """
    if tree.n_leaves > MAX_LEAVES:
        rule = f"must have at most {MAX_LEAVES:,} leaves to be measured on draws"
        raise InputError("tree", f"{rule}; it has {tree.n_leaves:,}")
    if tree.n_leaves == 1 and not model.terms:
        cells = Tally(model, tree, Draws(np.zeros((model.d, 2)), np.zeros(2), np.ones(2), np.zeros(2))).cells()
        cells.leaves.variance[:] = model.variance
        return cells, parts_of(cells), np.zeros(3), 1.0
    sample = measuring_draws(model, tree.n_leaves)
    tally, size = Tally(model, tree, sample), len(sample.f)

    def measured(without: slice) -> Array:
        cells = tally.cells(without)
        return np.append(parts_of(cells), 0 if model.terms else cells.parents.variance[0] - model.variance) / unit

    unit = float(parts_of(tally.cells()).sum() + model.variance) or 1.0
    whole = measured(slice(0))
    others = np.array([measured(slice(start, start + size // _GROUPS)) for start in range(0, size, size // _GROUPS)])
    spread = (others - others.mean(axis=0)) * math.sqrt((_GROUPS - 1) / _GROUPS)
    control = spread[:, -1]
    slopes = control @ spread[:, :-1] / (control @ control or 1.0)
    errors = spread[:, :-1] - np.outer(control, slopes)
    parts = np.maximum(whole[:-1] - slopes * whole[-1], 0)
    allowance = STANDARD_ERRORS * np.linalg.norm(errors, axis=0)
    least = tally.least_masses()[len(tally.tree.left) :].min()
    cells = tally.cells()
    unseen = _unseen(model, tally.tree, cells) / size
    return cells, parts * unit, allowance * unit + [unseen, 0, 0], float(least)


def _unseen(model: FullModel, tree: Tree, cells: Walk) -> float:
    """A copula can make a combination of common levels so rare that no draw meets it.

    So a leaf that is far steadier than independence would make it may hold a jump of f, with the mass of nine draws.
    """
    jumps = 0.0
    for shape, factor in (latent.unscaled(model.feature(j)) for block in model.blocks for j in block):
        jumps += (factor * _largest_jump(shape)) ** 2
    if not jumps:
        return 0.0
    boxes = walk(model.independent, tree)
    held = boxes.children.variance[:, np.argsort(boxes.parents.node)]
    steady = (cells.children.node == LEAF) & (cells.children.variance <= 0.01 * held)
    return 9 * min(20 * held[steady].max(initial=0), jumps)


@lru_cache(maxsize=1024)
def _largest_jump(shape: Feature) -> float:
    table = latent.steps(shape, 64)
    reach = 3 * np.sqrt(table.variance)
    return float((np.abs(np.diff(table.mean)) - reach[1:] - reach[:-1]).max(initial=0))
