"""Weighted noise-free draws from a model, and a tree's cells as estimated on them, with the sampling error.

The same model always gives the same draws. Some are led to each feature's rare levels and tails, and what they still
miss is known from quadrature.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from rdbounds._core import Array, InputError
from rdbounds.features import Coding, Discrete, Feature, latent
from rdbounds.laws import Moments, pool, pool_ranges
from rdbounds.models import FullModel, InteractionModel
from rdbounds.risk.walk import Nodes, Walk, walk
from rdbounds.trees import LEAF, Tree, unshared

#: Draws for growing a tree are never used to measure one.
GROWING, MEASURING = 1, 2
#: The shares of the draws that are led by the components' squares, and evenly to every step of every component.
_BY_SQUARE, _EVENLY = 0.2, 0.1
MOST_WEIGHT = 1 / (1 - _BY_SQUARE - _EVENLY)
_MOST_DRAWS = 2**21
_MOST_VALUES = 2**25
_BATCH_VALUES = 2**21


class Draws(NamedTuple):
    #: A row of values for each feature.
    columns: Array
    #: f less its mean, and the weight of each draw, whose expectation is 1.
    f: Array
    weight: Array
    #: The variance of f that the draws miss, charged to those that lie nearest to it.
    unmet: Array


#: One term's cells: their edges in each of its features' scores, their masses, and the chance of a lead to each.
Lead = tuple[dict[int, Array], Array, Array]


def affordable(model: FullModel, wanted: float) -> int:
    """The power of two that is at least `wanted`, within the limits on time and memory."""
    most = min(_MOST_DRAWS, _MOST_VALUES // model.d) // (2 if model.terms else 1)
    return 2 ** min(int(np.ceil(np.log2(wanted))), most.bit_length() - 1)


@lru_cache(maxsize=2)
def draws(model: FullModel, count: int, purpose: int) -> Draws:
    rng, steps = np.random.default_rng([purpose, count]), _steps(model)
    correlation = np.eye(model.d) if model.correlation is None else model.correlation
    columns, root = np.empty((model.d, count)), np.linalg.cholesky(correlation)
    for part in np.array_split(columns, model.d * count // _BATCH_VALUES + 1, axis=1):
        part[:] = root @ rng.standard_normal(part.shape)
    weight = _lead(list(_leads(model, steps)), correlation, columns, rng)
    f, near, anywhere = np.zeros(count), np.zeros(count), 0.0
    for j, score in enumerate(columns):
        feature = model.feature(j)
        step = np.searchsorted(steps[j].edges[1:-1], score) if j in steps else None
        columns[j] = latent.value_at(feature, score)
        if step is not None:
            value = feature.evaluate(columns[j]) - feature.mean
            missed, rest = _missed(steps[j], step, value, weight)
            # Deviations add, in case the components' tails come together.
            f, near, anywhere = f + value, near + np.sqrt(missed)[step], anywhere + rest
    if isinstance(model, InteractionModel):
        f += sum(
            term.evaluate(columns) - mean
            for term, mean in zip(model.terms, model.grid.means, strict=False)
        )
    return Draws(columns, f, weight, near**2 + anywhere)


def _steps(model: FullModel) -> dict[int, latent.Steps]:
    steps, tables = {}, cache(lambda shape: latent.steps(shape, 64))
    for j in np.flatnonzero(model.variances).tolist():
        shape, factor = latent.unscaled(model.feature(j))
        table = tables(shape)
        steps[j] = table._replace(mean=factor * table.mean, variance=factor**2 * table.variance)
    return steps


def _leads(model: FullModel, steps: dict[int, latent.Steps]) -> Iterator[Lead]:
    parts = [
        ({j: table.edges}, table.mass, table.mean**2 + table.variance) for j, table in steps.items()
    ]
    if isinstance(model, InteractionModel):
        rules = model.grid.rules
        for term, mean in zip(model.terms, model.grid.means, strict=False):
            square = (term.on_grid({j: rules[j].x for j in term.features}) - mean) ** 2
            edges = {j: rules[j].edges for j in term.features}
            parts.append(
                (edges, reduce(np.multiply.outer, map(latent.mass_between, edges.values())), square)
            )
    total = sum(np.vdot(mass, square) for _, mass, square in parts) or 1.0
    for edges, mass, square in parts:
        wide = reduce(np.multiply.outer, map(_wide, edges.values()))
        yield (
            edges,
            mass,
            wide * (_BY_SQUARE * mass * square / total + _EVENLY / wide.sum() / len(parts)),
        )


def _wide(edges: Array) -> Array:
    """A draw cannot be placed in a step that is lost in the rounding of its scores."""
    return (
        latent.mass_between(edges)
        > 1e-10 * ndtr(-np.minimum(abs(edges[:-1]), abs(edges[1:]))) + 1e-40
    )


def _lead(leads: list[Lead], correlation: Array, scores: Array, rng: np.random.Generator) -> Array:
    """Redraw one term's scores in some draws, and move the others with them. Gives the weights that undo this."""
    chances = [chance.sum() for _, _, chance in leads]
    chosen = rng.choice(len(leads) + 1, scores.shape[1], p=[*chances, 1 - sum(chances)])
    for k, (sides, _, chance) in enumerate(leads):
        at = np.flatnonzero(chosen == k)
        cell = np.unravel_index(
            rng.choice(chance.size, len(at), p=chance.ravel() / chances[k]), chance.shape
        )
        for (j, edges), step in zip(sides.items(), cell, strict=True):
            low, high, mass = edges[step], edges[step + 1], latent.mass_between(edges)[step]
            side = np.where(low > 0, -1, 1)
            share = ndtr(np.minimum(side * low, side * high)) + (1 - rng.random(len(at))) * mass
            scores[:, at] += np.outer(
                correlation[j], side * ndtri(share.clip(1e-300, 1 - 1e-16)) - scores[j, at]
            )
    density = np.full(scores.shape[1], 1 - sum(chances), dtype=float)
    for sides, mass, chance in leads:
        cell = tuple(np.searchsorted(edges[1:-1], scores[j]) for j, edges in sides.items())
        density += (chance / mass.clip(1e-300))[cell]
    return 1 / density


def _missed(table: latent.Steps, step: Array, value: Array, weight: Array) -> tuple[Array, float]:
    """What a component's draws lack of its known moments.

    That is a variance within each step that they misjudge by five standard errors, and one for those they hardly meet.
    """
    apart, size = (value - table.mean[step]) ** 2, len(table.mass)
    mass, within, square = (np.bincount(step, weight * term, size) for term in (1, apart, value**2))
    few, whole = np.bincount(step, minlength=size) < 8, table.mean**2 + table.variance
    rest = (table.mass * whole - square / len(step)).clip(0) @ few
    within, square = np.array([within, square]) / mass.clip(1e-300)
    # In units of each step's own size, so that fourth powers stay finite.
    unit = (whole + within).clip(1e-300)
    error = np.sqrt(
        np.bincount(step, (weight / mass[step] * (apart - within[step]) / unit[step]) ** 2, size)
    )
    wrong = ~few & (np.abs(table.variance - within) > (5 * error + 1e-12) * unit)
    return wrong * np.maximum(table.variance - within, whole - square).clip(0), float(rest)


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
        raise InputError(
            "tree", f"must know every level of {model.name(j)}; it has {coding.labels}"
        )
    own, rank = feature.coding(), dict(zip(coding.labels, coding.ranks, strict=True))
    labels = (
        [own.labels[int(x)] for x in levels]
        if own and isinstance(own.labels[0], str)
        else levels.tolist()
    )
    return np.array([rank[label] for label in labels], dtype=float)[index]


def listed(model: FullModel, features: Sequence[int]) -> Draws:
    """Every combination of these finite features' levels, in cutting order, weighted by its chance."""
    levels, chances = {}, list[Array]()
    for j in features:
        feature = model.feature(j)
        assert isinstance(feature, Discrete)
        order = np.argsort(ranked(model, j, feature.coding(), feature.x))
        levels[j], chances = feature.x[order], [*chances, feature.parts.mass[order]]
    columns: Any = dict(
        zip(levels, (x.ravel() for x in np.meshgrid(*levels.values(), indexing="ij")), strict=True)
    )
    parts = [model.feature(j).evaluate(columns[j]) for j in features] + [
        term.evaluate(columns) for term in model.terms
    ]
    weight = reduce(np.multiply.outer, chances).ravel()
    f = np.sum([part - part[weight.argmax()] for part in parts], axis=0)
    return Draws(columns, f - weight @ f, weight, 0 * f)


def exact_cells(model: FullModel, tree: Tree) -> Walk | None:
    """The cells of a model with interactions, if the levels of all the features that matter can be listed."""
    features = sorted({*model.active, *tree.features})
    sizes = [
        math.inf if (one := model.feature(j)).numerical else one.levels or math.inf
        for j in features
    ]
    if not model.terms or len(sizes) > 32 or math.prod(sizes) > 2**17 or tree.n_leaves > MAX_LEAVES:
        return None
    sample = listed(model, features)
    tally = Tally(model, tree, sample)
    order, every = np.argsort(tally.node), np.arange(2 * tree.n_leaves - 1)
    points = Moments(sample.weight, sample.f, sample.unmet).take(order)
    nodes = pool_ranges(
        points, *(np.searchsorted(tally.node[order], every, side) for side in ("left", "right"))
    )
    for layer in reversed(tally.tree.layers):
        for field, values in zip(
            nodes, pool(*map(nodes.take, tally.children[:, layer])), strict=True
        ):
            field[layer] = values
    return tally.walk(nodes.mass.clip(1e-300), nodes.mean, nodes.variance)


class Tally:
    """The draws in each node of a tree, once shared splits are copied apart. Nodes are the splits, then the leaves."""

    def __init__(self, model: FullModel, tree: Tree, sample: Draws) -> None:
        tree = (
            unshared(tree, absolute=True)
            if tree.spans or tree.n_leaves > len(tree.left) + 1
            else tree
        )
        self.model, self.tree, self.sample, splits = model, tree, sample, len(tree.left)
        values = np.empty((len(sample.f), len(tree.features)))
        for k, j in enumerate(tree.features):
            values[:, k] = ranked(model, j, tree.codings.get(j), sample.columns[j])
        self.node = splits + tree.route(
            values.astype(np.float32).astype(float) if tree.single_precision else values
        )
        self.children, first = (
            np.array([tree.left, tree.right]),
            np.zeros(2 * splits + 1, dtype=int),
        )
        for layer in tree.layers:
            starts = first[layer] + np.outer([0, 1], tree.leaf_counts[tree.left[layer]])
            below = np.where(
                self.children[:, layer] == LEAF, splits + starts, self.children[:, layer]
            )
            self.children[:, layer], first[below] = below, starts
        self.sums = self.sums_of(slice(None))

    def sums_of(self, part: slice) -> Array:
        """For each node: the count, and the sums of w, w², wf and wf²."""
        node, f, weight = self.node[part], self.sample.f[part], self.sample.weight[part]
        terms = (
            np.ones(len(f)),
            weight,
            weight**2,
            weight * f,
            weight * (f * f + self.sample.unmet[part]),
        )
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
            variance[below] = np.where(
                (count[below] > 1) & (freedom[below] > 0), variance[below], variance[layer]
            )
        return self.walk(mass, mean, variance)

    def walk(self, mass: Array, mean: Array, variance: Array) -> Walk:
        splits = len(self.tree.left)
        number = np.append(np.arange(splits), np.full(splits + 1, LEAF))
        nodes = Nodes(number, mass, mass, self.model.mean + mean, np.zeros(len(mass)), variance)
        children = nodes.take(self.children)
        shares, gap = children.mass / children.mass.sum(axis=0), children.mean[1] - children.mean[0]
        return Walk(
            nodes.take(np.arange(splits)),
            children,
            shares,
            gap,
            nodes.take(np.flatnonzero(number == LEAF)),
        )


def estimate(
    model: FullModel, tree: Tree, parts_of: Callable[[Walk], Array]
) -> tuple[Walk, Array, Array, float]:
    """The cells; the risk's parts, the bias first; their allowance for sampling, from a jackknife; and a lower
    confidence bound on the mass of every leaf at once.

    The known Var f serves as a control. With interactions it does not, as their grid can misjudge a step.
    """
    if tree.n_leaves > MAX_LEAVES:
        rule = f"must have at most {MAX_LEAVES:,} leaves to be measured on draws"
        raise InputError("tree", f"{rule}; it has {tree.n_leaves:,}")
    if tree.n_leaves == 1 and not model.terms:
        cells = Tally(
            model, tree, Draws(np.zeros((model.d, 2)), np.zeros(2), np.ones(2), np.zeros(2))
        ).cells()
        cells.leaves.variance[:] = model.variance
        return cells, parts_of(cells), np.zeros(3), 1.0
    sample = measuring_draws(model, tree.n_leaves)
    tally, size = Tally(model, tree, sample), len(sample.f)

    def measured(without: slice) -> Array:
        cells = tally.cells(without)
        return (
            np.append(
                parts_of(cells), 0 if model.terms else cells.parents.variance[0] - model.variance
            )
            / unit
        )

    unit = float(parts_of(tally.cells()).sum() + model.variance) or 1.0
    whole = measured(slice(0))
    others = np.array(
        [
            measured(slice(start, start + size // _GROUPS))
            for start in range(0, size, size // _GROUPS)
        ]
    )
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
    for shape, factor in (
        latent.unscaled(model.feature(j)) for block in model.blocks for j in block
    ):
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
