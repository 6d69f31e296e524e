"""The steps by which one correlated feature's cost errs low, each against direct integration."""

import math

import numpy as np
import pytest
from joint_truth import bias, with_rarity
from scipy import integrate, stats

import rdbounds as rd
from rdbounds.floors.copula.feature_cost import Terms, least_cost, revealed
from rdbounds.floors.copula.slices import slices

CURVES = {
    "line": np.positive,
    "wave": lambda x: np.sin(9 * x),
    "jump": lambda x: 1.0 * (x > 0.6),
    "hinge": lambda x: np.maximum(x - 0.37, 0),
}


def shape_of(phi, law=None):
    return rd.AdditiveModel([rd.Component(phi, law)]).feature(0)


def least_cost_on_a_grid(phi, spread, terms):
    """The mean over 150 values of μ of the least cost over cuts between 201 scores."""
    z = np.linspace(-5, 5, 201)[:, None]
    weight = stats.norm.pdf(z) / stats.norm.pdf(z).sum()
    means = math.sqrt(1 - spread) * stats.norm.ppf((np.arange(150) + 0.5) / 150)
    scores = means + math.sqrt(spread) * z
    psi = phi(stats.norm.cdf(scores)) / math.sqrt(shape_of(phi).variance)
    variable = terms.first[0] * scores + terms.first[1] * psi
    stop, start = np.tril_indices(len(z) + 1, -1)

    def over_runs(values):
        totals = np.pad(np.cumsum(weight * values, axis=0), [(1, 0), (0, 0)])
        return totals[stop] - totals[start]

    mass = over_runs(1)
    x = bias(mass, over_runs(z), over_runs(z**2)) / mass
    (q,) = terms.shares
    costs = with_rarity(terms.price)(mass, over_runs(variable), over_runs(variable**2))
    costs += mass * terms.pivot / 2 * np.log((1 - q * x) / (1 - q))
    best = np.zeros((len(z) + 1, len(means)))
    for edge in range(1, len(best)):
        best[edge] = (best[:edge] + costs[stop == edge]).min(axis=0)
    return best[-1].mean()


@pytest.mark.slow
@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize(("spread", "pivot"), [(0.8, 0.0), (0.3, 0.02), (0.02, 0.02)])
def test_the_lattice_errs_low_against_direct_integration(name, spread, pivot):
    terms = Terms(np.array([0.3, 1]), 0.0, 0.02, pivot, np.array([0.6]))
    truth = least_cost_on_a_grid(CURVES[name], spread, terms)
    shape = shape_of(CURVES[name])
    assert 0.9 * truth <= least_cost(slices(shape, spread, 160, 200), terms) <= truth
    assert least_cost(slices(shape, spread, 12, 8), terms) <= truth


def test_the_blur_of_a_smooth_curve_matches_its_closed_form():
    """On steps of width w, a curve is a root mean square slope times w/√12 from its staircase."""
    table = slices(shape_of(np.positive), 0.9, 16, 50)
    width = 16 / 2**14
    mean_square_slope = 12 / (2 * math.pi * math.sqrt(3))
    assert table.blur == pytest.approx(width * math.sqrt(mean_square_slope / 12), rel=0.01)


def test_the_blur_is_taken_off_the_root_of_the_cost():
    """ψ could be the staircase shrunk by the blur, and then one leaf costs that much less."""
    table = slices(shape_of(CURVES["hinge"]), 0.99, 100, 50)
    variance_alone = Terms(np.array([0, 2.0]), 0.0, 1e3, 0.0, np.zeros(1))
    sharp = least_cost(table._replace(blur=0.0), variance_alone)
    blurred = least_cost(table._replace(blur=0.1), variance_alone)
    assert math.sqrt(blurred) == pytest.approx(math.sqrt(sharp) - 2 * 0.1)


def test_a_heavy_tail_beyond_the_slices_does_not_blur_them():
    """About 1% of this law's variance lies beyond a score of 8, which would be a blur of 0.1."""
    assert slices(shape_of(1.0, stats.pareto(2.3)), 0.5, 16, 50).blur < 0.005


def mixture_on_intervals(between, step_in_deviations, count):
    """Random intervals of a standard normal law, and the slices of a lattice that mix to that law.

    The results are the intervals' ends, each slice's part of each interval's mass, and the ends in
    each slice's own deviations. Each interval has a lattice with its own random phase.
    """
    rng = np.random.default_rng(0)
    ends = np.sort(rng.uniform(-5, 5, (2, count)), axis=0)
    deviation = math.sqrt(1 - between)
    step = step_in_deviations * math.sqrt(between) * deviation
    reach = int(16 / step_in_deviations)
    means = step * (np.arange(-reach, reach + 1)[:, None] + rng.random(count))
    start, stop = (ends[:, None] - means) / deviation
    inside = stats.norm.sf(np.abs(start + stop) / 2 - (stop - start) / 2)
    inside -= stats.norm.sf(np.abs(start + stop) / 2 + (stop - start) / 2)
    return ends, step * stats.norm.pdf(means, scale=math.sqrt(between)) * inside, start, stop


def narrowing(start, stop):
    """1 − x, where x is the variance of a standard normal law between these edges."""
    # Mirroring the upper tail keeps the digits of the mass.
    low = np.where(start > 0, -stop, start)
    high = np.where(start > 0, -start, stop)
    mass = stats.norm.cdf(high) - stats.norm.cdf(low)
    at_low = stats.norm.pdf(low) / mass
    at_high = stats.norm.pdf(high) / mass
    return (at_low - at_high) ** 2 - low * at_low + high * at_high


@pytest.mark.parametrize("between", [0.003, 0.1, 0.5])
def test_an_interval_narrows_the_mixture_at_least_as_much_as_its_slices(between):
    """This is the Brascamp–Lieb step. A fine lattice stands for the exact mixture."""
    ends, mass, start, stop = mixture_on_intervals(between, 0.2, 300)
    on_slices = np.average(narrowing(start, stop), weights=mass, axis=0)
    assert (on_slices <= narrowing(*ends) + 1e-7).all()


@pytest.mark.parametrize("between", [0.003, 0.1, 0.5])
def test_the_lattice_sum_of_the_narrowing_is_within_its_proven_factor_of_the_integral(between):
    _, mass, start, stop = mixture_on_intervals(between, 0.2, 300)
    integral = (mass * narrowing(start, stop)).sum(axis=0)
    _, mass, start, stop = mixture_on_intervals(between, 1.4, 300)
    lattice_sum = (mass * narrowing(start, stop)).sum(axis=0)
    factor = math.sqrt(1 + between) * (1 + 9e-5)
    assert (lattice_sum <= factor * integral).all()
    assert (1 - between) * factor < 1


@pytest.mark.parametrize(("start", "stop", "mean"), [(-1, 2, 0.3), (0.5, 0.7, -2), (-6, 1, 3)])
def test_the_narrowing_is_a_positive_mixture_of_gaussians(start, stop, mean):
    def integrand(middle):
        longest = 2 * min(middle - start, stop - middle)
        return longest / math.pi * math.exp(-(longest**2) / 4 - (middle - mean) ** 2)

    mixture, _ = integrate.quad(integrand, start, stop, points=[(start + stop) / 2])
    mass = stats.norm.cdf(stop - mean) - stats.norm.cdf(start - mean)
    variance = stats.truncnorm.var(start - mean, stop - mean)
    assert mixture == pytest.approx(mass**2 * (1 - variance), rel=1e-7)


@pytest.mark.parametrize("between", [0.003, 0.1, 0.5])
@pytest.mark.parametrize("q", [0.3, 0.999])
def test_the_lattice_never_overstates_what_an_interval_reveals(between, q):
    ends, mass, start, stop = mixture_on_intervals(between, 1.4, 500)
    charged = (mass * revealed(between, np.array([q]), start, stop)).sum(axis=0)
    tau = np.log((1 - q * stats.truncnorm.var(*ends)) / (1 - q)) / 2
    truth = np.diff(stats.norm.cdf(ends), axis=0)[0] * tau
    assert (charged <= truth * (1 + 9e-5) + 1e-12).all()
    assert charged.sum() > 0.3 * truth.sum()
