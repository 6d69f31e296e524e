"""The bracket at n = 1e12 and at d = 1e5: its width, cost in random-forest fits, and memory."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from common import forest_seconds
from scipy import stats

import rdbounds as rd

POWER = rd.profiles.power(10**5, 1)
CASES = {
    "10 equal uniform features": lambda: rd.LinearModel(np.ones(10)),
    "100 identical bits, pi = 0.1": lambda: rd.BooleanModel(np.ones(100), 0.1),
    "5 equal normal features": lambda: rd.LinearModel(np.ones(5), stats.norm()),
    "d = 1e5, power, uniform": lambda: rd.LinearModel(POWER),
    "d = 1e5, power, pi = 0.5": lambda: rd.BooleanModel(POWER),
    "d = 1e5, power, pi = 0.1": lambda: rd.BooleanModel(POWER, 0.1),
    "d = 1e5, power, a random pi each": lambda: rd.BooleanModel(
        POWER, np.random.default_rng(0).random(10**5)
    ),
}


def measure(name, n):
    """The bracket's width, its CPU seconds, and this process's peak memory in megabytes."""
    start = time.process_time()
    width = rd.bracket(CASES[name](), n=n, empty_leaf="zero").ratio
    cost = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return width, cost, peak


if __name__ == "__main__":
    # Each case gets a fresh process, so that the peak memory is its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        forest = pool.submit(forest_seconds).result()
        print("| Model | n | U/L | Forest fits | Peak MB |\n|---|---|---|---|---|")
        for case in CASES:
            for size in (1000, 10**12) if case.startswith("d =") else (10**12,):
                width, cost, peak = pool.submit(measure, case, size).result()
                print(
                    f"| {case} | {size:.0e} | {width:.3f} | {cost / forest:.2f} | {peak:.0f} |",
                    flush=True,
                )
