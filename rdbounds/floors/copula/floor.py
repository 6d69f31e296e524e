"""The floor under a Gaussian copula: the interval bound, plus each block's part of J(λ).

A block's part is a lower bound on E[V + λt] over all partitions of its features into boxes. The
section "The certificate" of docs/proofs/copula.md has the proof and the notation.

In short, the side information T makes the scores U independent, with the variances on the diagonal
of D, and Z is (U, f). The bound is a *joint* part, which comes from matrices alone, plus a cost k_j
for each feature. That cost is computed on *slices*, which are normal laws that mix to the feature's
law given T. A block is *sound* if it adds to f and is not too nearly singular.
"""

import math
from typing import NamedTuple

import numpy as np

from rdbounds._core import QUADRATURE, Array, down, flushed
from rdbounds.floors.copula.blocks import Block, Frame, frame, pivot_shares, sound_blocks
from rdbounds.floors.copula.feature_cost import Terms, least_cost, terms_of
from rdbounds.floors.copula.slices import slices, unaffordable
from rdbounds.floors.prices import interval
from rdbounds.models import Structure
from rdbounds.risk import Budget, Coverage, Honest

COVERS = Coverage((Honest, Budget), (Structure.COPULA,))

#: The limits on a feature's bins and slices. With fewer bins, the feature is given no cost.
LEAST_BINS = 4
_MOST_BINS = 1024
_LEAST_SLICES = 8
MOST_SLICES = 4000
#: The share by which the negative eigenvalues are lowered, for their rounding error.
_EIGENVALUE_MARGIN = 1e-5


class Proof(NamedTuple):
    """One block's certificate. Any finite values prove something."""

    #: The diagonal of D.
    spread: Array
    #: A root of Y, so that Y = `form`·`form`ᵀ.
    form: Array
    #: A root of N, so that N = `tangent`·`tangent`ᵀ.
    tangent: Array
    #: The gain K of the estimate of Z from T.
    gain: Array
    #: The shares of the price that the log-determinant and the pivots take.
    shares: Array
    #: Each row orders the features for the pivots, by increasing value.
    orders: Array
    #: For each feature, the numbers of bins and of slices.
    sizes: Array


class Certificate(NamedTuple):
    """The interval bound's certificate, which holds λ, and a proof for each sound block."""

    outer: interval.Certificate
    proofs: tuple[Proof, ...]
    note: str | None = None


def declines(question: Honest | Budget) -> str | None:
    """Why the floor does not apply, if it does not."""
    return COVERS.declines(question)


def check(question: Honest | Budget, certificate: Certificate) -> float:
    """The floor that the certificate proves."""
    if declines(question):
        return 0.0
    price = max(certificate.outer.price, 0)
    pairs = zip(sound_blocks(question.model), certificate.proofs, strict=True)
    from_blocks = sum(proved(block, proof, price) for block, proof in pairs)
    # The interval bound charges the features in blocks nothing, so the two parts add up.
    return interval.check(question, certificate.outer) + from_blocks


@np.errstate(over="ignore", invalid="ignore")
def proved(block: Block, proof: Proof, price: float) -> float:
    """At most the least E[V + `price`·t] over all partitions of the block into boxes."""
    coordinates = frame(block, proof.spread)
    price = price / block.unit**2
    total = joint_part(block, proof, coordinates, price)
    if total == -math.inf:
        return 0.0
    terms = feature_terms(block, proof, coordinates.spread, price)
    for j, shape in enumerate(block.shapes):
        spread = coordinates.spread[j]
        bins, most_slices = proof.sizes[j]
        if bins < LEAST_BINS or unaffordable(shape, spread):
            continue
        most_slices = np.clip(most_slices, _LEAST_SLICES, MOST_SLICES)
        table = slices(shape, spread, int(min(bins, _MOST_BINS)), int(most_slices))
        total += least_cost(table, terms[j])
    return flushed(total * block.unit**2)


def feature_terms(block: Block, proof: Proof, spread: Array, price: float) -> list[Terms]:
    """What a cell costs along each feature, in the definition of k_j."""
    shares = pivot_shares(block, spread, proof.orders)
    _, pivots_share = _shares_of_price(block, proof)
    terms = []
    for j, scale in enumerate(block.scale):
        # This is a root of the 2 × 2 part of Y that belongs to the score U_j and to f.
        root = np.array([proof.form[j], scale * proof.form[-1]])
        terms.append(terms_of(root @ root.T, price, price * pivots_share, shares[:, j]))
    return terms


def joint_part(block: Block, proof: Proof, coordinates: Frame, price: float) -> float:
    """The terms of the bound that belong to no single feature, or −∞ if they overflow."""
    log_det_share, _ = _shares_of_price(block, proof)
    weight = price * log_det_share / 2
    # T says nothing of the last coordinate, which is the part of f that is not linear in U.
    last_column = ((0, 0), (0, 1))
    estimate = np.pad(proof.gain * coordinates.signal, last_column)
    missed = proof.form.T @ (coordinates.basis - estimate)
    told = np.pad(proof.tangent.T * coordinates.signal, last_column)
    of_f = coordinates.basis[-1]
    # These three add up to Σ^½·M·Σ^½.
    matrices = [np.outer(of_f, of_f), -weight * told.T @ told, -missed.T @ missed]

    # The first term is −tr(KᵀYK).
    terms = [-(((proof.form.T @ proof.gain) * coordinates.noise) ** 2).sum()]
    if weight:
        # These two are the rest of the bound from the log-determinant, which is (3) in the proof.
        log_det = 2 * np.linalg.slogdet(proof.tangent).logabsdet
        terms.append(weight * (log_det + len(block.shapes)))
        terms.append(-weight * ((proof.tangent.T * coordinates.noise) ** 2).sum())
    if not np.isfinite(np.abs(matrices).sum() + np.abs(terms).sum()):
        return -math.inf
    negative_eigenvalues = np.linalg.eigvalsh(sum(matrices)).clip(max=0)
    terms.append(negative_eigenvalues.sum() * (1 + _EIGENVALUE_MARGIN))
    total = down(sum(terms), np.abs(terms).sum(), QUADRATURE)
    return down(total, np.abs(matrices).sum())


def _shares_of_price(block: Block, proof: Proof) -> Array:
    """The certificate's shares of the log-determinant and of the pivots, made valid.

    The pivots need convex cells, which unordered levels do not give.
    """
    shares = proof.shares.clip(0, [1, 1 if block.ordered else 0])
    return shares / max(shares.sum(), 1)
