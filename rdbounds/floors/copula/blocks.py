"""Blocks of correlated features, and the side information that makes their scores independent.

The section "Making the features independent" of docs/proofs/copula.md has the notation.

The scores U have the correlation matrix R. The side information T is a noisy linear function of
them, given which they are independent. Their variances are then the diagonal of a matrix D ≼ R,
which is called `spread`. A feature's *shape* is its law and its function, apart from a factor.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.features import Feature, latent
from rdbounds.floors.copula.slices import is_normal
from rdbounds.models import FullModel

#: Below this eigenvalue rounding could spoil the proof, so the block is left out.
_SINGULAR = 1e-9
#: Below this eigenvalue the floor is weak, and the user is told so.
_WEAK = 0.005
#: What is added to Var f, in the block's unit, for rounding if f is linear in the scores, and for
#: quadrature if it is not.
_ADDED_IF_LINEAR = 1e-8
_ADDED_IF_CURVED = 3e-4


class Block(NamedTuple):
    """Features that are correlated with each other and with no others, idle ones included."""

    shapes: tuple[Feature, ...]
    #: Each component's standard deviation in `unit`s, with a minus sign if it is its shape negated.
    scale: Array
    #: The root of the sum of the components' variances.
    unit: float
    correlation: Array
    least_eigenvalue: float
    #: The block's part of f is `slope`·U plus an uncorrelated rest, of deviation at most `rest`.
    slope: Array
    rest: float

    @property
    def ordered(self) -> bool:
        return all(shape.ordered for shape in self.shapes)


class Frame(NamedTuple):
    """Coordinates ξ, with Cov ξ ≼ I, in which the check is well conditioned.

    Z = (U, f) is `basis`·ξ. The side information, rescaled so that Cov T = I, has the coordinates
    T_i = `signal`_i·ξ_i + `noise`_i·N(0, 1).
    """

    #: The diagonal of D.
    spread: Array
    basis: Array
    signal: Array
    noise: Array


def frame(block: Block, spread: Array) -> Frame:
    """The coordinates for the D with this diagonal, which is first lowered until D ≺ R."""
    spread = np.clip(spread, 1e-3 * block.least_eigenvalue, 1)
    values, vectors = np.linalg.eigh(block.correlation / np.sqrt(np.outer(spread, spread)))
    # The scores are D^½ times the eigenvectors of D^-½·R·D^-½, each scaled by its deviation. The
    # last coordinate is the part of f that is not linear in them.
    basis = np.zeros((len(spread) + 1, len(spread) + 1))
    basis[:-1, :-1] = np.sqrt(spread)[:, None] * vectors * np.sqrt(values)
    basis[-1] = np.append(block.slope @ basis[:-1, :-1], block.rest)
    # D ≺ R holds once D is multiplied by less than the least of those eigenvalues.
    lowering = min(values[0] * (1 - 1e-4), 1)
    noise_share = lowering / values
    return Frame(spread * lowering, basis, np.sqrt(1 - noise_share), np.sqrt(noise_share))


def pivot_shares(block: Block, spread: Array, orders: Array) -> Array:
    """q_j = 1 − D_j / Var(U_j | the later scores), with a row for each order.

    Each row of `orders` puts the features in the order of its values.
    """
    shares = np.empty(orders.shape)
    for row, values in zip(shares, orders, strict=True):
        backwards = np.argsort(values)[::-1]
        # A Cholesky root's diagonal has each score's deviation given the scores before it.
        root = np.linalg.cholesky(block.correlation[np.ix_(backwards, backwards)])
        row[backwards] = 1 - spread[backwards] / np.diag(root) ** 2
    return shares


def block_of(model: FullModel, index: Array) -> Block:
    """The block of the features with these numbers."""
    assert model.correlation is not None
    # A feature with one value cannot be cut, so it may be left out.
    index = index[[model.feature(j).levels != 1 for j in index]]
    features = [model.feature(j) for j in index]
    correlation = model.correlation[np.ix_(index, index)]
    shapes, factors = zip(*map(latent.unscaled, features), strict=True)
    unit = math.sqrt(model.variances[index].sum())
    # Each component's signed standard deviation and slope in its score, in multiples of `unit`.
    scale = np.array(factors) * np.sqrt([shape.variance for shape in shapes]) / unit
    slope = np.array(factors) * [latent.slope(shape) for shape in shapes] / unit
    variance, _ = latent.variance_of_sum(features, correlation)
    # This is the variance of f that the linear function of the scores leaves.
    unexplained = max(variance / unit**2 - slope @ correlation @ slope, 0)
    added = _ADDED_IF_LINEAR if all(map(is_normal, shapes)) else _ADDED_IF_CURVED
    rest = math.sqrt(unexplained + added)
    least_eigenvalue = float(np.linalg.eigvalsh(correlation)[0])
    return Block(shapes, scale, unit, correlation, least_eigenvalue, slope, rest)


def sound_blocks(model: FullModel) -> list[Block]:
    """The blocks that add to f and are not too nearly singular to use, strongest first."""
    sound = [block for block in _active_blocks(model) if block.least_eigenvalue >= _SINGULAR]
    return sorted(sound, key=lambda block: -block.unit)


def is_nearly_singular(model: FullModel) -> bool:
    """Whether any block that adds to f is so nearly singular as to weaken the floor."""
    return any(block.least_eigenvalue < _WEAK for block in _active_blocks(model))


@lru_cache(maxsize=2)
def _active_blocks(model: FullModel) -> list[Block]:
    return [block_of(model, index) for index in model.blocks if model.variances[index].any()]
