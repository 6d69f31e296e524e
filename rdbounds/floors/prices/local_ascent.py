"""The ascent that shapes a local price.

At a point x, the fibres through x pay for some total rarity, and a leaf at x should have some
rarity, given the price there. The floor's derivative in log λ(x) is λ(x) times the excess of the
first over the second. So each round raises the price on the bins where the mean excess is positive.

Means are taken with x weighted by λ(x). As λ is a product over the features, that leaves them
independent, and every mean is a convolution, which a Fourier transform computes. Nothing here needs
to be exact, because only the check gives the floor. See "The search" in docs/proofs/local-price.md.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rdbounds._core import Array
from rdbounds.cells.runs import Runs, runs_holding_bins
from rdbounds.features import Bins
from rdbounds.floors.prices.cut_costs import prices
from rdbounds.floors.prices.fibres import Ramp, cheapest, over_runs, rarity_charge, variance_charge
from rdbounds.floors.prices.local import Certificate, Scored, Scoring
from rdbounds.risk import Budget, Honest

#: The ascent follows this many sums of scores, around their mean. An array over the sums holds the
#: sum s at the position s modulo this number, as a circular convolution needs.
_SUMS = 2048


@dataclass(eq=False)
class ScoredClass:
    """A class of features during the ascent, which cuts them only at the edges of coarse bins."""

    members: Array
    finest: Bins
    #: Where each coarse bin, and each fine bin of the certificate, starts among the finest.
    coarse_starts: Array
    fine_starts: Array
    #: The runs of the coarse bins, and h̃ on each.
    table: Runs
    h: Array
    #: What a member adds to log λ on each coarse bin.
    log_factor: Array
    clip: float = 0.0

    @property
    def mass(self) -> Array:
        return self.table.bins.moments.mass

    def scored(self, step: float, starts: Array) -> Scored:
        """The class on the bins with these starts, with `log_factor` rounded to whole steps."""
        log_factor = np.interp(
            self._middles(starts), self._middles(self.coarse_starts), self.log_factor
        )
        scores = np.round(log_factor / step).astype(int)
        return Scored(self.members, self.finest.cuts[starts[1:] - 1], scores, self.clip)

    def _middles(self, starts: Array) -> Array:
        return starts + np.diff(starts, append=len(self.finest)) / 2


class _WeightedLaws(NamedTuple):
    """The laws of the scores in one round, when each x is weighted by λ(x)."""

    #: For each class, the score and the weighted chance of each bin.
    scores: list[Array]
    chances: list[Array]
    #: log E λ.
    log_mean_price: float
    #: The lowest sum that is followed, and the sum and log λ at each position.
    lowest_sum: int
    sums: Array
    log_price: Array
    #: For each class, the Fourier transforms of the laws of one member's score, and of the sum of
    #: all the other scores.
    own_spectra: Array
    other_spectra: Array

    def law_of_sum(self) -> Array:
        return np.fft.irfft(self.other_spectra[0] * self.own_spectra[0]).clip(0)


class _Payments(NamedTuple):
    """What the cheapest partitions of one class's fibres pay for, on average."""

    #: The rarity that one member pays for at the local price, by its own bin and by the sum of the
    #: other scores.
    by_bin: Array
    by_other_sum: Array
    #: What all the members pay on the ramp beyond the turn, relative to the price.
    on_ramp: float
    #: The variance that is left within one member's intervals.
    variance: float


@dataclass(eq=False)
class Ascent:
    """The current certificate on coarse bins, which `advance` improves."""

    question: Honest | Budget
    classes: list[ScoredClass]
    #: The number of members in each class.
    counts: Array
    step: float
    price: float
    ramp: Ramp
    #: The scoring before the first round, which describes the features without scores.
    initial: Scoring
    #: A grid of log λ, and the rarity that the features without scores pay for at each.
    unscored_log_price: Array
    unscored_rarity: Array
    #: η is `weight` times (λ/λ₀) to the power `weight_power`.
    weight: float = 0.0
    weight_power: float = 0.0
    #: The variance that the scored features typically leave in a leaf.
    leaf_variance: float = 0.0

    @staticmethod
    def starting_at(
        question: Honest | Budget, price: float, ramp: Ramp, classes: list[ScoredClass]
    ) -> "Ascent":
        """An ascent from a constant price."""
        counts = np.array([len(one.members) for one in classes])
        # The rounding errors of many scores add up, so more features need finer steps.
        step = 1 / (4 * math.sqrt(min(counts.sum(), 64))) if counts.sum() > 1 else 1 / 32
        initial = _scoring(question, classes, step, price)
        grid = price * np.geomspace(1e-6, 1e6, 200)
        partition = prices(initial.rest, grid, question.least_mass).partition
        log_price = (np.log(grid[1:]) + np.log(grid[:-1])) / 2
        rarity = np.diff(partition) / np.diff(grid)
        return Ascent(question, classes, counts, step, price, ramp, initial, log_price, rarity)

    def certificate(self, fine: bool = False) -> Certificate:
        """The current certificate, on the coarse bins or on the `fine` ones."""
        classes = tuple(
            one.scored(self.step, one.fine_starts if fine else one.coarse_starts)
            for one in self.classes
        )
        weight_step = self.weight_power * self.step
        return Certificate(self.price, self.step, self.weight, weight_step, *self.ramp, classes)

    def scoring(self) -> Scoring:
        """The estimate of the floor for the current scores, with cuts at coarse edges only."""
        return _scoring(self.question, self.classes, self.step, self.price)

    def advance(self, pace: float, jitter: float) -> None:
        """Make one round, which goes the share `pace` of the way to where the excess would vanish.

        `jitter`, between −1/2 and 1/2, shifts the few fibres that stand for all.
        """
        laws = self._weighted_laws()
        payments = []
        for k, other_chance in enumerate(np.fft.irfft(laws.other_spectra).clip(0)):
            payments.append(self._payments(laws, k, other_chance, jitter))
        wanted_rarity, wanted_h = self._wanted(laws.log_price)
        excess, stiffness = self._excess(laws, payments, wanted_rarity)

        # The mean excess moves the overall price, and what differs from it moves the scores.
        mean_excess = laws.chances[0] @ excess[0]
        overall_move = pace * np.clip(mean_excess / stiffness, -1, 1)
        log_move = overall_move
        for one, own_excess, paid in zip(self.classes, excess, payments, strict=True):
            one.log_factor += pace * np.clip((own_excess - mean_excess) / stiffness, -1, 1)
            log_move = log_move + len(one.members) * self._recentre(one)
            one.clip += pace * (min(2 * paid.variance, one.table.variance[0, -1]) - one.clip)

        if isinstance(self.question, Budget):
            # If the leaves wanted exceed the budget, a leaf gets dearer relative to the price.
            log_leaves = self._log_leaves_over_budget(laws, payments, self.question.leaves)
            overspent = pace * np.clip(log_leaves, -1, 1)
            rate = self.ramp.rate * math.exp(overall_move + overspent * (1 - 1 / stiffness))
            self.ramp = self.ramp._replace(rate=rate)
            log_move = log_move - overspent / stiffness
        else:
            self._fit_weight(laws, wanted_h)
            variance = sum(self.counts * [paid.variance for paid in payments])
            self.leaf_variance += pace * (variance - self.leaf_variance)
        self.price *= math.exp(log_move)

    def _weighted_laws(self) -> _WeightedLaws:
        """Round the current factors to scores, and find their laws when x is weighted by λ(x)."""
        scores = [np.round(one.log_factor / self.step).astype(int) for one in self.classes]
        chances = []
        mean_factors = []
        score_laws = []
        for one, own_scores in zip(self.classes, scores, strict=True):
            weighted = one.mass * np.exp(self.step * own_scores)
            mean_factors.append(weighted.sum())
            chances.append(weighted / weighted.sum())
            score_laws.append(np.bincount(own_scores % _SUMS, chances[-1], _SUMS))

        mean_sum = self.counts @ list(map(np.dot, chances, scores))
        lowest_sum = round(mean_sum) - _SUMS // 2
        sums = lowest_sum + (np.arange(_SUMS) - lowest_sum) % _SUMS
        # The small addition lets us take logarithms of the transforms, and divide by them.
        own_spectra = np.fft.rfft(score_laws) + 1e-12
        return _WeightedLaws(
            scores=scores,
            chances=chances,
            log_mean_price=math.log(self.price) + self.counts @ np.log(mean_factors),
            lowest_sum=lowest_sum,
            sums=sums,
            log_price=math.log(self.price) + self.step * sums,
            own_spectra=own_spectra,
            other_spectra=np.exp(self._other_counts() @ np.log(own_spectra)),
        )

    def _other_counts(self) -> Array:
        """Row k counts the members of each class, leaving out one member of class k."""
        return self.counts - np.eye(len(self.counts))

    def _payments(
        self, laws: _WeightedLaws, k: int, other_chance: Array, jitter: float
    ) -> _Payments:
        """Cut a few fibres of class k as cheaply as possible, and average what they pay for."""
        one = self.classes[k]
        chance = laws.chances[k]
        count = 16 if len(chance) > 8 else 48
        other_sums, shares = _representative_sums(laws, other_chance, count, jitter)
        paid, on_ramp, variance = self._cut_fibres(one, laws.scores[k], other_sums)

        # The variance is averaged under the law of x itself, so the weighting by λ is undone.
        plain_shares = shares * np.exp(self.step * (other_sums[0] - other_sums))
        return _Payments(
            by_bin=paid @ shares,
            by_other_sum=np.interp(laws.sums, other_sums, chance @ paid),
            on_ramp=len(one.members) * chance @ on_ramp @ shares,
            variance=np.average(one.mass @ variance, weights=plain_shares),
        )

    def _cut_fibres(
        self, one: ScoredClass, scores: Array, other_sums: Array
    ) -> tuple[Array, Array, Array]:
        """Describe the cheapest partition of the fibre at each of these sums of the other scores.

        For the interval that holds each bin, the results are the rarity that it pays for at the
        price, what it pays on the ramp relative to the price, and its variance.
        """
        table = one.table
        own_factor = np.exp(self.step * scores)
        other_price = self.price * np.exp(self.step * other_sums)
        other_weight = self.weight * np.exp(self.weight_power * self.step * other_sums)
        own_weight = own_factor**self.weight_power
        for_variance = variance_charge(table, one.h, one.clip, own_weight, other_weight)
        for_rarity = rarity_charge(table, self.ramp, own_factor, other_price)
        run = runs_holding_bins(
            cheapest(table, self.question.least_mass, for_variance, for_rarity).start
        )

        mean_price = over_runs(table, own_factor)[run] / table.mass[run] * other_price
        turn = self.ramp.turn(mean_price, table.rarity[run])
        on_ramp = self.ramp.total(table.rarity[run]) - self.ramp.total(turn)
        return turn, on_ramp / mean_price, table.variance[run]

    def _wanted(self, log_price: Array) -> tuple[Array, Array]:
        """The rarity at which a leaf costs least at each price, and that leaf's h."""
        if isinstance(self.question, Budget):
            return np.maximum(log_price - math.log(self.ramp.rate), 0), np.zeros(len(log_price))
        rarity, h, leaf_cost = self.initial.leaf_costs.about(300)
        grid = math.log(self.price) + np.sinh(np.linspace(-3, 3, 121))
        net_cost = leaf_cost + h * self.leaf_variance - np.exp(grid)[:, None] * rarity
        best = net_cost.argmin(axis=1)
        return np.interp(log_price, grid, rarity[best]), np.interp(log_price, grid, h[best])

    def _excess(
        self, laws: _WeightedLaws, payments: list[_Payments], wanted_rarity: Array
    ) -> tuple[list[Array], float]:
        """For each class and bin, the mean of the rarity that is paid for less that wanted.

        The second result is the stiffness, which is roughly how much the excess falls when log λ
        rises by 1.
        """
        unscored = np.interp(laws.log_price, self.unscored_log_price, self.unscored_rarity)
        by_total = np.fft.rfft(unscored - wanted_rarity)
        # Dividing by a class's own transform takes its score out of the sum that is averaged over.
        scored = np.fft.rfft([paid.by_other_sum for paid in payments]) / laws.own_spectra.conj()
        spectra = laws.other_spectra.conj() * (self._other_counts() @ scored + by_total)
        # Row k gives, by the score of a member of class k, the excess without its own payment.
        from_others = np.fft.irfft(spectra)
        excess = [
            paid.by_bin + row[scores % _SUMS]
            for paid, row, scores in zip(payments, from_others, laws.scores, strict=True)
        ]

        def mean_when_moved(log_move: float) -> float:
            moved_scores = laws.scores[0] + round(log_move / self.step)
            return laws.chances[0] @ from_others[0, moved_scores % _SUMS]

        return excess, max(mean_when_moved(-0.5) - mean_when_moved(0.5), 1) + 0.5

    def _recentre(self, one: ScoredClass) -> float:
        """Move a class's median `log_factor` to 0 and limit its range. Return the old median."""
        median = np.quantile(one.log_factor, 0.5, weights=one.mass, method="inverted_cdf")
        reach = min(12, 500 / self.counts.sum())
        one.log_factor = (one.log_factor - median).clip(-reach, reach)
        return median

    def _log_leaves_over_budget(
        self, laws: _WeightedLaws, payments: list[_Payments], budget: int
    ) -> float:
        """The logarithm of the number of leaves that the current prices call for, over the budget.

        That number is the mean of e^t. It is at least λ/c and at least 1, and the fibres that go
        beyond the turn add to it.
        """
        rate = self.ramp.rate
        at_least_one = np.exp(np.clip(math.log(rate) - laws.log_price, 0, 20))
        relative = sum(paid.on_ramp for paid in payments) + laws.law_of_sum() @ at_least_one
        return math.log(relative / rate / budget) + laws.log_mean_price

    def _fit_weight(self, laws: _WeightedLaws, wanted_h: Array) -> None:
        """Make η close to the h of the best leaf at each price, by a regression of log h on S.

        A leaf's variance costs 1 + h, and the proof loses least when η is near that h. The
        regression weights x by √λ(x), which is halfway back to the law of x itself.
        """
        chance = laws.law_of_sum()
        below_middle = (laws.lowest_sum + _SUMS / 2 - laws.sums).clip(max=12 / self.step)
        weights = np.where(chance > 1e-9, chance * np.exp(self.step * below_middle / 2), 0.0)
        centred = laws.sums - weights @ laws.sums / weights.sum()
        log_h = np.log(wanted_h)
        slope = (weights * centred) @ log_h / (self.step * (weights @ centred**2) + 1e-9)
        self.weight_power = float(np.clip(slope, 0, 1))
        residual = log_h - self.weight_power * self.step * laws.sums
        self.weight = math.exp(np.average(residual, weights=weights))


def _scoring(
    question: Honest | Budget, classes: list[ScoredClass], step: float, price: float
) -> Scoring:
    scored = [one.scored(step, one.coarse_starts) for one in classes]
    binned = [(one.table, own.scores) for one, own in zip(classes, scored, strict=True)]
    return Scoring(question, scored, binned, price)


def _representative_sums(
    laws: _WeightedLaws, chance: Array, count: int, jitter: float
) -> tuple[Array, Array]:
    """Up to `count` quantiles of a law of sums, with the chance of the sums nearest to each.

    The quantiles reach far into both tails.
    """
    increasing = (laws.lowest_sum + np.arange(_SUMS)) % _SUMS
    cumulative = np.cumsum(chance[increasing])
    log_odds = 1.3 * np.sinh(np.linspace(-2.6, 2.6, count) + jitter * 5 / count)
    levels = 1 / (1 + np.exp(-log_odds))
    chosen = laws.lowest_sum + np.unique(np.searchsorted(cumulative, levels * cumulative[-1]))
    boundaries = np.append(chosen[1:] + chosen[:-1], np.inf) / 2 - 0.5
    return chosen, np.diff(np.interp(boundaries, laws.sums[increasing], cumulative), prepend=0)
