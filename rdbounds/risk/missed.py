"""Charges for the variance that draws can miss, which their standard error does not show.

See "What the draws can miss" in docs/proofs/exact-risk.md. A *tally* is a model's weighted draws,
sorted into the leaves of a tree. `cells` has the mass and the moments of f in each node, as those
draws estimate them. A split's *fibres* are the lines along its feature through some of its draws.
"""

from functools import lru_cache

import numpy as np

from rdbounds._core import Array
from rdbounds.features import Feature, latent
from rdbounds.models import InteractionModel
from rdbounds.risk.geometry import exact_thresholds
from rdbounds.risk.sampling import part_along, partners
from rdbounds.risk.tally import Tally
from rdbounds.risk.walk import Walk, walk
from rdbounds.trees import LEAF

#: A region that should get this many draws is missed more rarely than three standard errors are
#: exceeded, even though 30% of the draws are led to tails and rare levels.
_UNSEEN_DRAWS = 9
#: What a Poisson count's upper confidence limit exceeds the count and three standard errors by.
_POISSON_EXCESS = 5
#: The distances from a cut at which f is probed, as shares of the mass on the cut's rarer side.
_PROBE_DISTANCES = np.array([1e-2, 1e-4, 1e-6, 1e-9, 0.0])
#: The fibres that are probed in all, and at most for one split; and the draws that they come from.
_FIBRES = 2**14
_FIBRES_PER_SPLIT = 1024
_FIBRE_DRAWS = 2**16
#: A leaf is suspiciously steady with under this share of the variance that independence gives it.
_STEADY = 0.01


def missed_variance(tally: Tally, cells: Walk) -> float:
    """The most that the draws in a tally are likely to have missed of the tree's bias."""
    missed = _thinly_met(tally) + _slivers(tally) + _rare_combinations(tally, cells)
    if isinstance(tally.model, InteractionModel):
        # This is the variance that the interactions add further out than any draw goes.
        missed += tally.model.grid.tail
    return missed


def _thinly_met(tally: Tally) -> float:
    """The charge for a region that only a few draws meet, whose count is far from normal."""
    sample = tally.sample
    error = sample.weight * (sample.f - tally.means()[tally.node]) ** 2
    return _POISSON_EXCESS * float(error.max()) / len(error)


def _slivers(tally: Tally) -> float:
    """The charge for slivers between a cut and a nearby jump of f.

    On both sides of each cut, f is probed along fibres at shrinking distances. A change between two
    probes is charged the mass of the slab out to the farther one. If that slab is so thick that the
    draws should meet it, only the mass of `_UNSEEN_DRAWS` can have been missed, in all such slabs
    together.
    """
    tree = tally.tree
    continuous = [j for j in tree.features if not tally.model.feature(j).levels]
    if not continuous:
        return 0.0
    fibres, has_draws = _fibres_by_split(tally)
    threshold = exact_thresholds(tree)

    thin_slabs = 0.0
    thick_slabs = 0.0
    for j in continuous:
        splits = np.flatnonzero((tree.feature == j) & has_draws)
        if not len(splits):
            continue
        whole_slab, unseen_part = _slab_charges(tally, j, threshold[splits], fibres[splits])
        thin = whole_slab < unseen_part
        thin_slabs += whole_slab[thin].sum()
        thick_slabs = max(thick_slabs, unseen_part[~thin].max(initial=0))
    return float(thin_slabs + thick_slabs)


def _slab_charges(tally: Tally, j: int, cuts: Array, fibres: Array) -> tuple[Array, Array]:
    """Two charges for each slab beside these cuts: for all of it, and for what draws can miss.

    A *slab* is the region between a cut on feature j and one of the probes beside it. Its charge is
    a mass times the squared change of f from that probe to the next nearer one. `fibres` has a row
    for each cut, with the positions of the draws whose fibres are probed.
    """
    inside, probes, slab_mass = _probes(tally.model.feature(j), cuts)
    rows = fibres[inside]
    # Only the parts of f that depend on feature j change along a fibre, so only they are evaluated.
    # The axes are the side, the distance, the split and the fibre.
    points = {k: tally.sample.columns[k][rows] for k in partners(tally.model, j)}
    points[j] = probes[..., None]
    change = np.diff(part_along(tally.model, j, points), axis=1)
    weight = tally.sample.weight[rows]
    weighted_square = weight * change**2

    # The mean over a few fibres is rough, so it is doubled.
    whole_slab = 2 * slab_mass * weighted_square.sum(axis=-1) / weight.sum(axis=-1)
    unseen_part = _UNSEEN_DRAWS * weighted_square.max(axis=-1) / len(tally.sample.f)
    return whole_slab, unseen_part


def _fibres_by_split(tally: Tally) -> tuple[Array, Array]:
    """The draws through whose fibres each split is probed, and whether its cell has any draws.

    Each split gets a row of positions in the sample, spread evenly over the draws in its cell. The
    row means nothing if the cell has none.
    """
    n_splits = len(tally.tree.left)
    leaf = tally.node[:_FIBRE_DRAWS] - n_splits
    order = np.argsort(leaf, kind="stable")
    first_leaf = tally.first_leaf[:n_splits]
    start = np.searchsorted(leaf[order], first_leaf)
    stop = np.searchsorted(leaf[order], first_leaf + tally.tree.leaf_counts[:n_splits])

    count = int(np.clip(_FIBRES // n_splits, 2, _FIBRES_PER_SPLIT))
    offsets = np.outer(stop - start, (np.arange(count) + 0.5) / count).astype(int)
    position = (start[:, None] + offsets).clip(max=len(order) - 1)
    return order[position], stop > start


def _probes(feature: Feature, cuts: Array) -> tuple[Array, Array, Array]:
    """Where to probe a feature beside these cuts.

    Gives which cuts lie inside the support; the probes for those, by side, distance and cut; and
    the mass between the cut and each probe but the nearest, by distance and cut.
    """
    below = feature.moments(np.full(len(cuts), -np.inf), cuts).mass
    rarer_side = np.minimum(below, 1 - below)
    inside = rarer_side > 1e-14
    cuts = cuts[inside]
    below = below[inside]
    distance = np.outer(_PROBE_DISTANCES, rarer_side[inside])

    # The nearest probes are a few floats from the cut, since f may be undefined at a jump itself.
    hair = 4 * np.spacing(np.abs(cuts))
    left = np.minimum(feature.quantile(below - distance), cuts - hair)
    right = np.maximum(feature.quantile(below + distance), cuts + hair)
    left[-1] = cuts - hair
    right[-1] = cuts + hair
    return inside, np.stack([left, right]), distance[:-1]


def _rare_combinations(tally: Tally, cells: Walk) -> float:
    """The charge for a combination of common levels that a copula makes too rare for any draw.

    A leaf that is far steadier than it would be under independence may hold an unseen jump of f.
    """
    model = tally.model
    squared_jumps = 0.0
    for block in model.blocks:
        for j in block:
            shape, factor = latent.unscaled(model.feature(j))
            squared_jumps += (factor * _largest_jump(shape)) ** 2
    if not squared_jumps:
        return 0.0

    # These are the variances that each split's children would have without the correlation.
    independent = walk(model.independent, tally.tree)
    unlinked_variance = independent.children.variance[:, np.argsort(independent.parents.node)]
    is_leaf = cells.children.node == LEAF
    steady = is_leaf & (cells.children.variance <= _STEADY * unlinked_variance)
    # A jump that holds a twentieth of a leaf's mass has under 20 times the leaf's variance.
    hidden_square = min(20 * unlinked_variance[steady].max(initial=0), squared_jumps)
    return _UNSEEN_DRAWS * hidden_square / len(tally.sample.f)


@lru_cache(maxsize=1024)
def _largest_jump(shape: Feature) -> float:
    """An estimate of a component's largest jump.

    The feature is parted into about 64 intervals, and the component is taken to stay within three
    standard deviations of its mean on each. A jump is a gap between two neighbours' ranges.
    """
    table = latent.steps(shape, 64)
    reach = 3 * np.sqrt(table.variance)
    return float((np.abs(np.diff(table.mean)) - reach[1:] - reach[:-1]).max(initial=0))
