"""The log-det program, which finds a block's best certificate against the partitions met so far.

Nothing here is trusted. The section "The search" of docs/proofs/copula.md describes it.

The program chooses the mean covariance S of Z = (U, f) within cells, and a mixture of each
feature's partitions, so as to make E[V + λt] least. Here U is the block's scores, and the
constraints say what cells can do given the side information T. The duals of those constraints form
the certificate. An *attempt* is a certificate with an estimate of what it proves, and with the
`means` of variance and rarity on its cheapest partitions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rdbounds._core import Array, SolverError
from rdbounds._core.solving import solve
from rdbounds.floors.copula.block_search import (
    COVARIANCE,
    ERROR,
    PIVOT,
    RARITY,
    VARIANCE,
    Attempt,
    BlockSearch,
)
from rdbounds.floors.copula.floor import Proof

_ROUNDS = 5
#: The rounds stop once more of them could gain less than this share.
_TOLERANCE = 0.005
#: The multiples of the first price that the program may choose among.
_MULTIPLES = np.geomspace(1 / 8, 8, 41)


class _Program(NamedTuple):
    """The problem, with the parts of it from which a certificate is read."""

    problem: Any
    #: The constraints whose duals are Y, the two shares of the price, and the prices' weights.
    estimation: Any
    log_det: Any
    pivots: Any
    pricing: Any
    #: The mean covariance of T within cells, that of Z with T, and I(C; T).
    of_t: Any
    of_z_with_t: Any
    information: Any


def improved(
    search: BlockSearch, attempts: list[Attempt], elsewhere: Callable[[float], float] | None
) -> Attempt:
    """The best attempt after some rounds of the program, starting from the last of `attempts`.

    Each round adds the partitions that are cheapest under the last round's certificate.
    `elsewhere` gives the rest of the floor at any price. Without it, the price stays as it is.
    """
    attempts = list(attempts)
    best = attempts[-1]
    first_price = best.price

    def floor_at(attempt: Attempt) -> float:
        return attempt.value + (elsewhere(attempt.price) if elsewhere else 0.0)

    if elsewhere:
        prices = first_price * _MULTIPLES
        rest = np.array([elsewhere(price) for price in prices])
    else:
        prices = np.array([first_price])
        rest = np.zeros(1)
    for _ in range(_ROUNDS):
        attempt, most = _round(search, attempts, prices, rest)
        if not elsewhere:
            attempt = attempt._replace(price=first_price)
        attempts.append(attempt)
        best = max(best, attempt, key=floor_at)
        if most - floor_at(best) < _TOLERANCE * abs(most):
            break
    return best


def _round(
    search: BlockSearch, attempts: list[Attempt], prices: Array, rest: Array
) -> tuple[Attempt, float]:
    """Minimise E V + max(`rest` + `prices`·E t) over mixtures of the attempts' partitions.

    The results are an attempt with the certificate that the solution holds, and the minimum. More
    partitions could only lower that minimum, so no certificate proves more.
    """
    # The solver does best on numbers near 1, so f is measured in roots of a typical price.
    square_unit = search.block.unit**2
    f_unit = np.sqrt(max(np.median(prices) / square_unit, 1e-12))
    units = np.append(np.ones(search.d), f_unit)
    cost_unit = f_unit**2 * square_unit
    means = np.array([attempt.means for attempt in attempts])
    means[..., COVARIANCE] /= f_unit
    means[..., ERROR] /= f_unit**2

    basis = search.frame.basis / units[:, None]
    program = _program(search, basis, means, prices, rest - rest.max(), cost_unit)
    least = _solved(program.problem)
    price = float(np.average(prices, weights=program.pricing.dual_value.clip(1e-12)))
    information = float(np.asarray(program.information.value))
    attempt = search.attempt(_proof(search, program, units), price, information)
    return attempt, least * cost_unit + rest.max()


def _program(
    search: BlockSearch, basis: Array, means: Array, prices: Array, rest: Array, cost_unit: float
) -> _Program:
    """Pose the program. Its constraints are (2), (3) and (4) of the proof.

    `basis` turns coordinates of unit covariance into Z. `means` is indexed by attempt, feature and
    column, and `rest` is the rest of the floor at each of the `prices`.
    """
    import cvxpy as cp

    d = search.d
    # Each feature takes its own mixture of its partitions.
    mixture = cp.Variable(means.shape[:2], nonneg=True)

    def mixed(column: int) -> Any:
        """One column of the means for each feature, under its mixture."""
        return cp.sum(cp.multiply(mixture, means[..., column]), 0)

    # Γ is diagonal but for its last row and column, as the scores are independent given T.
    border = cp.reshape(mixed(COVARIANCE), (d, 1), order="C")
    corner = cp.reshape(cp.sum(mixed(ERROR)), (1, 1), order="C")
    given_t = cp.bmat([[cp.diag(mixed(VARIANCE)), border], [border.T, corner]])

    # S, in the frame's coordinates.
    within = cp.Variable((d + 1, d + 1), PSD=True)
    information = cp.Variable()
    paid = cp.Variable()
    signal = np.eye(d, d + 1) * search.frame.signal[:, None]
    of_t = signal @ within @ signal.T + np.diag(search.frame.noise**2)
    of_z_with_t = basis @ within @ signal.T
    explained = basis @ within @ basis.T - given_t

    # By a Schur complement, the first constraint says that (2) holds for every K.
    estimation = cp.bmat([[explained, of_z_with_t], [of_z_with_t.T, of_t]]) >> 0
    log_det = information >= -cp.log_det(of_t) / 2
    pivots = information >= cp.sum(mixed(PIVOT))
    pricing = paid >= (rest + prices * (information + cp.sum(mixed(RARITY)))) / cost_unit
    limits = [within << np.eye(d + 1), cp.sum(mixture, 0) == 1]
    objective = cp.Minimize(basis[-1] @ within @ basis[-1] + paid)
    problem = cp.Problem(objective, [estimation, log_det, pivots, pricing, *limits])
    return _Program(problem, estimation, log_det, pivots, pricing, of_t, of_z_with_t, information)


def _solved(problem: Any) -> float:
    """The problem's value. SCS is rough, but it is quick, and answers where Clarabel does not."""
    succeeded = solve(problem, "SCS", eps=1e-4, max_iters=1500)
    values = [variable.value for variable in problem.variables()]
    values += [constraint.dual_value for constraint in problem.constraints]
    if not succeeded or any(value is None or not np.isfinite(value).all() for value in values):
        raise SolverError("the log-det program was not solved")
    return float(problem.value)


def _proof(search: BlockSearch, program: _Program, units: Array) -> Proof:
    """Read a certificate from the solution. `units` are those in which the program measures Z."""
    d = search.d
    values, vectors = np.linalg.eigh(program.estimation.dual_value[: d + 1, : d + 1])
    form = vectors * np.sqrt(values.clip(0)) * (units[-1] / units)[:, None]
    # N is the inverse of T's covariance within cells, and K is the regression of Z on T there.
    values, vectors = np.linalg.eigh(program.of_t.value)
    tangent = vectors / np.sqrt(values.clip(search.frame.noise.min() ** 2))
    gain = units[:, None] * program.of_z_with_t.value @ tangent @ tangent.T
    duals = np.ravel([program.log_det.dual_value, program.pivots.dual_value])
    shares = duals / (duals.sum() or 1)
    return Proof(search.frame.spread, form, tangent, gain, shares, search.orders, np.ones(d))
