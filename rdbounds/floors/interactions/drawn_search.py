"""The search for a local price where features interact: a stochastic ascent on coarse bins.

Each round draws new fibres and cuts them as cheaply as it can. It raises the price where they pay
for more rarity than a leaf there should have, and lowers it where they pay for less. Nothing here
is trusted. The section "The search" of docs/proofs/interactions.md describes it.

A *side* is a feature whose bins have scores, which make the price λ of rarity vary with x. It also
has an *offset*, which is a function of that feature that should follow f along its fibres, and a
`clip` on the variance to which the weight η applies. The *target* is the rarity that a leaf should
have at a price, and the *excess* is what the cuts pay for beyond it. The *ramp* is the least price
of further rarity for a cell that is already rare. The `plan` holds what the rounds do not change.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.runs import runs_holding_bins
from rdbounds.floors.interactions import fibres
from rdbounds.floors.interactions.drawn_fibres import Certificate, allowance_for_offsets, scoring_of
from rdbounds.floors.interactions.drawn_start import POINTS, STEP, BinCounts, Plan, Start, start
from rdbounds.floors.interactions.fibre_costs import Paths, bundle_of, cheapest_paths
from rdbounds.floors.interactions.fibres import Fibres, Side
from rdbounds.floors.prices import local
from rdbounds.floors.prices.fibres import Ramp, over_runs
from rdbounds.floors.prices.search import simplex_search
from rdbounds.risk import Budget, Honest

#: The rounds of the ascent. There are half as many if there are more than `_FEW_SIDES` sides.
_ROUNDS = 24
_FEW_SIDES = 10
#: The most features outside every term that get scores, and how many are looked at to find them.
_MOST_ALONE = 6
_CANDIDATES = 100
#: A feature outside every term that is cut into this many pieces does better without scores.
_MANY_PIECES = 10
_SEARCH_BINS = BinCounts(per_piece=4, fewest=12, most=80)
_CERTIFICATE_BINS = BinCounts(per_piece=14, fewest=32, most=240)
_FIRST_ROUND_SEED = 101
_TUNING_SEED = 200
#: The most that one side's scores, and all the sides' together, may add to the price's logarithm.
_SIDE_REACH = 12
_TOTAL_REACH = 500
#: The weight η is this quantile of the leaves' h.
_WEIGHT_QUANTILE = 0.3


class _State(NamedTuple):
    """The certificate as it stands between rounds."""

    prices: local.Certificate
    sides: list[Side]


class _Payment(NamedTuple):
    """What is paid for rarity by the intervals that hold each drawn point."""

    #: The rarity that they pay for at the local price.
    rarity: Array
    #: What they pay beyond that, where the ramp is dearer, in units of the local price.
    on_ramp: Array


@lru_cache(maxsize=2)
def search(question: Honest | Budget) -> Certificate:
    """A certificate for the floor `drawn_fibres`."""
    plan, prices, sides = _chosen_start(question)
    rounds = _ROUNDS if len(sides) <= _FEW_SIDES else _ROUNDS // 2
    first = _State(prices, plan.rebinned(sides, _SEARCH_BINS))
    state = _ascended(plan, first, rounds, with_offsets=True)
    if question.model.numerical and not _offsets_pay(question, state.sides):
        state = _ascended(plan, _without_offsets(first), rounds, with_offsets=False)
    if state.prices.weight:
        state = _with_best_multiples(question, state, rounds)
    return Certificate(state.prices, tuple(plan.rebinned(state.sides, _CERTIFICATE_BINS)))


def _ascended(plan: Plan, state: _State, rounds: int, *, with_offsets: bool) -> _State:
    """The certificate after this many rounds of the ascent, with or without offsets."""
    for k in range(rounds):
        # The steps shrink like 1/k, and fade out over the last third of the rounds.
        pace = min(0.8, 5 / (k + 1)) * min(1, 3 * (1 - k / rounds))
        state = _advanced(plan, state, pace, _FIRST_ROUND_SEED + k)
        if not with_offsets:
            state = _without_offsets(state)
    return state


def _without_offsets(state: _State) -> _State:
    sides = [side._replace(offset=np.zeros(len(side.mass))) for side in state.sides]
    return state._replace(sides=sides)


def _offsets_pay(question: Honest | Budget, sides: list[Side]) -> bool:
    """Whether the offsets could gain more than the check gives up for their deficits.

    They do not for very fine trees, as the gain falls with the leaves' variance and the deficits
    stay as they are. An offset gains at most the share 1 − w of the variance within an interval,
    which is about half the side's clip.
    """
    model = question.model
    most_gain = sum((1 - fibres.share(model, side.feature)) * side.clip / 2 for side in sides)
    uniforms = fibres.spread_evenly(len(sides) + 1, POINTS, _TUNING_SEED)
    drawn = fibres.drawn(model, sides, STEP, uniforms)
    return allowance_for_offsets(question, sides, drawn) <= most_gain


def _chosen_start(question: Honest | Budget) -> Start:
    """The search's starting point, with scores for every feature in a term and a few others.

    Those others, which are `alone`, are the strongest ordered features outside every term.
    """
    model = question.model
    joined = model.joined
    alone = []
    if model.numerical:
        for j in np.argsort(-model.variances)[:_CANDIDATES].tolist():
            if model.variances[j] and j not in joined and model.feature(j).ordered:
                alone.append(j)
    alone = alone[:_MOST_ALONE]
    first_try = start(question, joined + alone)
    # A feature without scores is priced exactly, which bins cannot match when it has many pieces.
    pieces = first_try.plan.pieces[len(joined) :]
    kept = [j for j, count in zip(alone, pieces, strict=True) if count < _MANY_PIECES]
    return first_try if kept == alone else start(question, joined + kept)


def _advanced(plan: Plan, state: _State, pace: float, seed: int) -> _State:
    """One round of the ascent, which moves everything by the share `pace` of a full step."""
    question = plan.question
    prices = state.prices
    uniforms = fibres.spread_evenly(len(state.sides) + 1, POINTS, seed)
    drawn = fibres.drawn(question.model, state.sides, STEP, uniforms)
    sides, paid = _cut(question, state, drawn, pace)

    log_price = np.log(prices.price * drawn.price_factor)
    leaf_variance = sum(side.clip for side in state.sides) / 2
    target = plan.target(log_price, prices.rate, leaf_variance)
    excess = paid.rarity - target.rarity
    stiffness = _stiffness(plan, log_price.mean(), prices.rate, leaf_variance)

    # The mean excess moves the price everywhere, and the rest of it moves the scores.
    common_step = pace * np.clip(excess.mean() / stiffness, -1, 1)
    sides, from_scores = _with_better_scores(plan, sides, drawn, excess, stiffness, pace)
    if isinstance(question, Budget):
        # The rate is the price of a leaf, so it rises while the cuts make too many leaves.
        surplus = math.log(_implied_leaves(state, drawn, paid) / question.leaves)
        leaf_step = pace * np.clip(surplus, -1, 1)
        common_step -= leaf_step / stiffness
        prices = prices._replace(rate=prices.rate * math.exp(common_step + leaf_step))
    prices = prices._replace(
        price=prices.price * math.exp(common_step + from_scores),
        weight=float(np.quantile(target.h, _WEIGHT_QUANTILE)),
    )
    return _State(prices, sides)


def _cut(
    question: Honest | Budget, state: _State, drawn: Fibres, pace: float
) -> tuple[list[Side], _Payment]:
    """Cut every fibre as cheaply as possible.

    The results are the sides with better offsets, and what they pay together at each point.
    """
    sides = []
    payments = []
    for k, side in enumerate(state.sides):
        bundle = bundle_of(question, side, drawn, k)
        paths = cheapest_paths(question, bundle, state.prices, divisible=False)
        runs = runs_holding_bins(paths.start)
        sides.append(_with_better_offset(side, drawn, k, paths, runs, pace))
        payments.append(_payment(state.prices, drawn, k, paths, runs))
    return sides, _Payment(*np.sum(payments, axis=0))


def _implied_leaves(state: _State, drawn: Fibres, paid: _Payment) -> float:
    """The number of leaves that the cuts stand for, which is the mean of exp(t) over the points.

    A leaf at its target has exp(t) = λ/rate, or 1 if that is less, and what is paid on the ramp
    adds to it. The points were drawn in proportion to λ, so they are weighted back.
    """
    prices = state.prices
    per_price = np.maximum(prices.rate / (prices.price * drawn.price_factor), 1) + paid.on_ramp
    means = [side.mass @ own for side, own in zip(state.sides, drawn.own_factors, strict=True)]
    mean_price = prices.price * math.prod(means)
    return per_price.mean() * mean_price / prices.rate


def _with_better_offset(
    side: Side, drawn: Fibres, k: int, paths: Paths, runs: tuple[Array, Array], pace: float
) -> Side:
    """Move the k-th side's offset towards f's mean course within the intervals, and its clip too.

    `runs` has the first and last edges of the interval that holds each bin of each fibre.
    """
    first_edge, last_edge = runs
    every_fibre = np.arange(POINTS)

    def within_intervals(values: Array) -> Array:
        """The values less their mean on each interval."""
        totals = np.cumsum(np.pad(side.mass[:, None] * values, [(1, 0), (0, 0)]), axis=0)
        sums = totals[last_edge, every_fibre] - totals[first_edge, every_fibre]
        return values - sums / paths.runs.mass[runs]

    # Each of these has a row for each bin and a column for each fibre.
    course = within_intervals(drawn.values[k])
    residual = within_intervals(drawn.values[k] - side.offset[:, None])
    explained = course - residual
    chances = drawn.weights[k] / drawn.weights[k].sum()
    # Where intervals are short, the offset's size moves too slowly bin by bin. So it is also
    # stretched, by the slope of the regression of the residual on it.
    covariance = side.mass @ (residual * explained) @ chances
    stretch = np.clip(covariance / (side.mass @ explained**2 @ chances + 1e-300), -1, 1)
    offset = side.offset * (1 + pace * stretch / 2) + pace * residual @ chances
    # The clip tends to twice the mean variance within an interval.
    clip = side.clip + pace * (2 * side.mass @ course**2 @ chances - side.clip)
    return side._replace(offset=offset, clip=clip)


def _payment(
    prices: local.Certificate, drawn: Fibres, k: int, paths: Paths, runs: tuple[Array, Array]
) -> _Payment:
    """What is paid for rarity along the k-th side, by the interval that holds each point."""
    own_run = tuple(edges[drawn.bins[k], np.arange(POINTS)] for edges in runs)
    own_factor = over_runs(paths.runs, drawn.own_factors[k])[own_run] / paths.runs.mass[own_run]
    price = own_factor * drawn.other_factors[k] * prices.price
    ramp = Ramp(prices.rate, prices.bend)
    rarity = paths.runs.rarity[own_run]
    paid = ramp.turn(price, rarity)
    return _Payment(paid, (ramp.total(rarity) - ramp.total(paid)) / price)


def _stiffness(plan: Plan, log_price: float, rate: float, leaf_variance: float) -> float:
    """About how far the excess rarity falls when the logarithm of the price rises by 1.

    The target rises, and each side that is cut at all pays for half a unit of rarity less.
    """
    lower, higher = plan.target(log_price + np.array([-0.5, 0.5]), rate, leaf_variance).rarity
    return max(higher - lower + (1 + np.sum(plan.pieces > 1)) / 2, 1.5)


def _with_better_scores(
    plan: Plan, sides: list[Side], drawn: Fibres, excess: Array, stiffness: float, pace: float
) -> tuple[list[Side], float]:
    """Raise each bin's score by the excess rarity of its points, beyond the mean excess.

    Each side's scores are then centred on their median. The second result is what that takes from
    the logarithm of the price.
    """
    reach = min(_SIDE_REACH, _TOTAL_REACH / len(sides))
    rescored = []
    taken = 0.0
    for side, bins, density in zip(sides, drawn.bins, plan.densities, strict=True):
        total: Array = np.bincount(bins, excess - excess.mean(), len(side.mass))
        count: Array = np.bincount(bins, minlength=len(side.mass))
        if density is not None:
            # A curve's neighbouring bins are alike, so they share their points.
            total = np.convolve(total, [0.5, 1, 0.5], "same")
            count = np.convolve(count, [0.5, 1, 0.5], "same")
        log_factor = STEP * side.scores + pace * np.clip(total / (count + 1) / stiffness, -1, 1)
        median = np.quantile(log_factor, 0.5, weights=side.mass, method="inverted_cdf")
        rescored.append(side._replace(scores=(log_factor - median).clip(-reach, reach) / STEP))
        taken += median
    return rescored, taken


def _with_best_multiples(question: Honest | Budget, state: _State, tries: int) -> _State:
    """The state with whole scores, and with the best multiples of λ₀, η and the clips."""
    prices = state.prices
    sides = [side._replace(scores=side.scores.round()) for side in state.sides]
    uniforms = fibres.spread_evenly(len(sides) + 1, POINTS, _TUNING_SEED)
    drawn = fibres.drawn(question.model, sides, STEP, uniforms)
    scoring = scoring_of(question, sides, prices.price)

    def scaled(log_multiples: Array) -> _State:
        """The state with its price, η and caps multiplied by the exponentials of these."""
        of_price, of_weight, of_clip = np.exp(log_multiples.clip(-4, 4))
        return _State(
            prices._replace(price=of_price * prices.price, weight=of_weight * prices.weight),
            [side._replace(clip=of_clip * side.clip) for side in sides],
        )

    def loss(log_multiples: Array) -> float:
        """Minus an estimate of the floor at these multiples."""
        trial = scaled(log_multiples)
        costs = []
        for k, side in enumerate(trial.sides):
            bundle = bundle_of(question, side, drawn, k)
            costs.append(cheapest_paths(question, bundle, trial.prices, divisible=False).cost)
        fibre_cost = np.vdot(costs, drawn.weights) / POINTS
        total_clip = sum(side.clip for side in trial.sides)
        return -scoring.with_fibres(trial.prices, fibre_cost, total_clip, stride=5)

    best = simplex_search(loss, first=np.zeros(3), steps=[0.15, -0.4, -0.4], tries=tries)
    return scaled(best)
