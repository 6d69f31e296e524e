"""The width and the cost of `depth_budget`, and how often its floor on draws is too high."""

import time

import click
import numpy as np
from common import forest_seconds
from scipy import stats

import rdbounds as rd
from rdbounds.cells import depth_search
from rdbounds.floors.depth.on_draws import lower_confidence_bound
from rdbounds.risk import DepthLimit


def on_the_square(term):
    return rd.InteractionModel([rd.Component(0)] * 2, [rd.Interaction(term, features=(0, 1))])


MODELS = {
    "Friedman 1": lambda: rd.benchmark_model("friedman1"),
    "Friedman 2": lambda: rd.benchmark_model("friedman2"),
    "Friedman 3": lambda: rd.benchmark_model("friedman3"),
    "saddle": lambda: on_the_square(lambda a, b: (2 * a - 1) * (2 * b - 1)),
    "diagonal step": lambda: on_the_square(lambda a, b: 1.0 * (a > b)),
    "10 bits, pi = 0.1": lambda: rd.BooleanModel([1] * 10, 0.1),
    "3 lognormal lines": lambda: rd.LinearModel([1] * 3, stats.lognorm(1)),
    "3 correlated lines": lambda: rd.LinearModel([1] * 3, correlation=(1 + np.eye(3)) / 2),
}


def widths(depths):
    """Each model's bracket, beside the floor for as many leaves."""
    forest = forest_seconds()
    print("| Model | Depth | Floor | Ceiling | U/L | Floor for 2^D leaves | Forest fits |")
    print("|---|---|---|---|---|---|---|")
    for depth in depths:
        for name, build in MODELS.items():
            model = build()
            start = time.process_time()
            result = rd.depth_budget(model, depth=depth)
            cost = (time.process_time() - start) / forest
            by_leaves = rd.leaf_budget(model, leaves=2**depth).lower
            print(
                f"| {name} | {depth} | {result.lower:.5g} | {result.upper:.5g} "
                f"| {result.ratio:.3f} | {by_leaves:.5g} | {cost:.1f} |",
                flush=True,
            )


def rare_bits(runs):
    """The floor on draws at depth 2, for two fair bits and some rare ones.

    The rare bits share a variance of 0.16, and the best tree leaves them all uncut.
    """
    print("| Rare bits | pi | Floors above the optimum | Median floor over optimum |")
    print("|---|---|---|---|")
    for count, pi in [(1, 1e-2), (1, 1e-4), (1, 0.99 / 2**14), (8, 0.9 / 2**14), (1, 1e-9)]:
        effect = 0.4 / np.sqrt(count * pi * (1 - pi))
        model = rd.BooleanModel([1, 1] + [effect] * count, [0.5, 0.5] + [pi] * count)
        question = DepthLimit(model, 2)
        floors = [lower_confidence_bound(depth_search.on_draws(question, k)) for k in range(runs)]
        ratios = np.array(floors) / 0.16
        print(
            f"| {count} | {pi:.3g} | {np.sum(ratios > 1)} of {runs} | {np.median(ratios):.3f} |",
            flush=True,
        )


@click.command()
@click.option("--depth", "depths", type=int, multiple=True, default=(3, 4), show_default=True)
@click.option("--rare", is_flag=True, help="Count the floors on draws that are too high instead.")
@click.option("--runs", default=100, show_default=True, help="The seeds for each row of --rare.")
def main(depths, rare, runs):
    """Measure depth_budget."""
    if rare:
        rare_bits(runs)
    else:
        widths(depths)


if __name__ == "__main__":
    main()
