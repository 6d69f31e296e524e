"""The floor under a Gaussian copula: the interval bound, plus each block's part of J(λ).

That part is a lower bound on E[V + λt] over all partitions of a block of correlated features. Side information T makes
them independent. docs/proofs/copula.md has the proof and the notation.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, down, flushed
from rdbounds.features import Feature, latent
from rdbounds.floors.copula import conditional
from rdbounds.floors.prices import interval
from rdbounds.models import FullModel, Structure
from rdbounds.risk import Kind, Question


class Block(NamedTuple):
    """Correlated features, idle ones too. Component j is `scale[j]` times its shape's, standardised, in `unit`s."""

    shapes: tuple[Feature, ...]
    scale: Array
    unit: float
    correlation: Array
    least_eigenvalue: float
    #: The block's part of f is `slope`·U, plus an uncorrelated rest whose deviation is at most `rest`.
    slope: Array
    rest: float

    @property
    def ordered(self) -> bool:
        return all(shape.ordered for shape in self.shapes)


class Proof(NamedTuple):
    """One block's certificate. Any finite values prove something."""

    #: The diagonal of D.
    spread: Array
    #: Y = `form`·`form`ᵀ and N = `tangent`·`tangent`ᵀ, and the gain K of the estimate of Z from T.
    form: Array
    tangent: Array
    gain: Array
    #: The shares of the price that the log-determinant and the features' own pivots take.
    shares: Array
    #: Each row orders the features, by increasing value, for the pivots.
    orders: Array
    #: For each feature, the numbers of bins and of slices; with no bins it is given no cost.
    sizes: Array


class Frame(NamedTuple):
    """Z = (U, f) = `basis`·ξ with Cov ξ ≼ I, and T = `signal`·ξ + `noise`·N(0, I) with Cov T = I."""

    spread: Array
    basis: Array
    signal: Array
    noise: Array


def frame(block: Block, spread: Array) -> Frame:
    """The coordinates for this D, lowered first if it does not lie under R."""
    spread = np.clip(spread, 1e-3 * block.least_eigenvalue, 1)
    values, vectors = np.linalg.eigh(block.correlation / np.sqrt(np.outer(spread, spread)))
    basis = np.zeros((len(spread) + 1,) * 2)
    basis[:-1, :-1] = np.sqrt(spread)[:, None] * vectors * np.sqrt(values)
    basis[-1] = np.append(block.slope @ basis[:-1, :-1], block.rest)
    lowered = min(values[0] * (1 - 1e-4), 1)
    return Frame(spread * lowered, basis, np.sqrt(1 - lowered / values), np.sqrt(lowered / values))


def pivot_shares(block: Block, spread: Array, orders: Array) -> Array:
    """q_j = 1 − D_j / Var(U_j | the later features), with a row for each order."""
    shares = np.empty(orders.shape)
    for row, order in zip(shares, np.argsort(orders, axis=1)[:, ::-1], strict=True):
        row[order] = (
            1
            - spread[order]
            / np.diag(np.linalg.cholesky(block.correlation[np.ix_(order, order)])) ** 2
        )
    return shares


def feature_terms(
    block: Block, proof: Proof, spread: Array, price: float
) -> list[conditional.Terms]:
    shares, pivot = pivot_shares(block, spread, proof.orders), price * _shares(block, proof)[1]
    pairs = (
        np.array([proof.form[j], scale * proof.form[-1]]) for j, scale in enumerate(block.scale)
    )
    return [
        conditional.terms_of(pair @ pair.T, price, pivot, q)
        for pair, q in zip(pairs, shares.T, strict=True)
    ]


def _shares(block: Block, proof: Proof) -> Array:
    """The pivots need convex cells, which unordered levels do not give."""
    shares = proof.shares.clip(0, [1, block.ordered])
    return shares / max(shares.sum(), 1)


def joint_part(block: Block, proof: Proof, at: Frame, price: float) -> float:
    """The terms of the bound that belong to no single feature."""
    d, weight = len(at.spread), price * _shares(block, proof)[0] / 2
    missed = proof.form.T @ (at.basis - np.pad(proof.gain * at.signal, ((0, 0), (0, 1))))
    told = np.pad(proof.tangent.T * at.signal, ((0, 0), (0, 1)))
    parts = [np.outer(at.basis[-1], at.basis[-1]), -weight * told.T @ told, -missed.T @ missed]
    terms = [-(((proof.form.T @ proof.gain) * at.noise) ** 2).sum()]
    if weight:
        terms += [weight * (2 * np.linalg.slogdet(proof.tangent)[1] + d)]
        terms += [-weight * ((proof.tangent.T * at.noise) ** 2).sum()]
    if not np.isfinite(np.abs(parts).sum() + np.abs(terms).sum()):
        return -math.inf
    terms += [np.linalg.eigvalsh(sum(parts)).clip(max=0).sum() * (1 + 1e-5)]
    return down(down(sum(terms), np.abs(terms).sum(), QUADRATURE), np.abs(parts).sum())


@np.errstate(over="ignore", invalid="ignore")
def proved(block: Block, proof: Proof, price: float) -> float:
    """At most the least E[V + `price`·t] over all partitions of the block into boxes."""
    at, price = frame(block, proof.spread), price / block.unit**2
    total = joint_part(block, proof, at, price)
    if total == -math.inf:
        return 0.0
    features = zip(
        block.shapes,
        at.spread,
        proof.sizes,
        feature_terms(block, proof, at.spread, price),
        strict=True,
    )
    for shape, spread, (bins, slices), terms in features:
        if bins >= 4 and not conditional.unaffordable(shape, spread):
            table = conditional.slices(
                shape, spread, int(min(bins, 1024)), int(np.clip(slices, 8, 4000))
            )
            total += conditional.least_cost(table, terms)
    return flushed(total * block.unit**2)


def block_of(model: FullModel, index: Array) -> Block:
    assert model.correlation is not None
    # A feature with one value cannot be cut, so it may be left out.
    index = index[[model.feature(j).levels != 1 for j in index]]
    features, correlation = (
        [model.feature(j) for j in index],
        model.correlation[np.ix_(index, index)],
    )
    shapes, factor = zip(*map(latent.unscaled, features), strict=True)
    unit = math.sqrt(model.variances[index].sum())
    scale = np.array(factor) * np.sqrt([shape.variance for shape in shapes]) / unit
    slope = np.array(factor) * [latent.slope(shape) for shape in shapes] / unit
    rest = latent.variance_of_sum(features, correlation)[0] / unit**2 - slope @ correlation @ slope
    exact = all(map(conditional.is_normal, shapes))
    rest = math.sqrt(max(rest, 0) + (1e-8 if exact else 3e-4))
    return Block(
        shapes, scale, unit, correlation, float(np.linalg.eigvalsh(correlation)[0]), slope, rest
    )


#: Below the first eigenvalue rounding could spoil the proof, so the block is left out. Below the second it is weak.
_SINGULAR, _WEAK = 1e-9, 0.005


class Certificate(NamedTuple):
    #: The certificate for the features outside the blocks and for the depths. It holds λ.
    outer: interval.Certificate
    proofs: tuple[Proof, ...]
    note: str | None = None


@lru_cache(maxsize=2)
def sound_blocks(model: FullModel) -> tuple[list[Block], bool]:
    """The blocks that add to f, strongest first, and whether any is so nearly singular as to weaken the floor."""
    blocks = [block_of(model, index) for index in model.blocks if model.variances[index].any()]
    sound = [block for block in blocks if block.least_eigenvalue >= _SINGULAR]
    return sorted(sound, key=lambda block: -block.unit), any(
        block.least_eigenvalue < _WEAK for block in blocks
    )


def declines(question: Question) -> str | None:
    if question.asks is Kind.ANY_LEAF and question.model.structure is Structure.COPULA:
        return "the features are correlated"
    return question.outside(Kind.HONEST, Kind.BUDGET, structures=(Structure.COPULA,))


def check(question: Question, certificate: Certificate) -> float:
    if declines(question):
        return 0.0
    price, blocks = max(certificate.outer.price, 0), sound_blocks(question.model)[0]
    inner = sum(
        proved(block, proof, price) for block, proof in zip(blocks, certificate.proofs, strict=True)
    )
    return interval.check(question, certificate.outer) + inner
