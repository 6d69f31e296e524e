"""How often `fit` warns that rows are not independent, on tables where they are and are not.

python benchmarks/fit_suspicions.py [RUNS_OF_EACH_KIND [PART_OF_A_NAME]]
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import rdbounds as rd

Kind = Callable[[np.random.Generator], pd.DataFrame]
ROWS = 640


def subjects(rng, attributes, count=32, effect=2.0, shuffled=True):
    """Subjects with an effect of their own and uneven visits, known only by these attributes."""
    everyone = pd.DataFrame(
        {
            "height": rng.normal(170, 10, count),
            "age": rng.integers(20, 70, count),
            "weight": rng.normal(75, 12, count).round(),
            "sex": rng.choice(["f", "m"], count),
            "region": rng.choice(list("ABCDE"), count),
            "grade": rng.integers(1, 6, count),
            "smokes": rng.integers(2, size=count),
            "code": [f"K{k}" for k in range(count)],
        }
    )
    who = np.sort(rng.integers(count, size=ROWS))
    frame = everyone[attributes].iloc[who].reset_index(drop=True)
    frame["dose"] = rng.random(ROWS)
    frame["pulse"] = (rng.normal(70, 5, count)[who] + rng.normal(0, 5, ROWS)).round()
    frame["y"] = frame["dose"] + effect * rng.normal(size=count)[who] + rng.normal(0, 0.5, ROWS)
    return frame.sample(frac=1, random_state=rng) if shuffled else frame


def runs(rng):
    """Subjects in runs, whose attributes are measured afresh in each row."""
    who = np.arange(ROWS) // 20
    frame = pd.DataFrame(rng.normal(size=(32, 3))[who] + rng.normal(0, 0.1, (ROWS, 3)))
    return frame.add_prefix("x").assign(y=2 * rng.normal(size=32)[who] + rng.normal(0, 0.5, ROWS))


def series(rng, memory, columns):
    """Columns and a target that drift, each by itself."""
    drifts = lfilter([1], [1, -memory], rng.normal(size=(ROWS, columns + 1)), axis=0)
    return pd.DataFrame(drifts[:, 1:]).add_prefix("x").assign(y=drifts[:, 0])


def ordinary(rng, by=(), noise=0.5):
    """Independent rows with fine and coarse columns, sorted `by` some of them."""
    frame = pd.DataFrame(
        {
            "size": rng.random(ROWS),
            "age": rng.integers(18, 70, ROWS),
            "shop": rng.choice([f"shop {k}" for k in range(12)], ROWS),
            "rooms": rng.integers(1, 7, ROWS),
        }
    )
    shop = rng.normal(size=12)[pd.factorize(frame["shop"])[0]]
    signal = np.sin(9 * frame["size"]) * frame["rooms"] + 3 * (frame["age"] > 40) + shop
    return frame.assign(y=signal + rng.normal(0, noise, ROWS)).sort_values(list(by))


def ratings(rng, columns):
    """Independent rows of strongly correlated ratings from 1 to 5."""
    latent = rng.normal(size=(ROWS, 1)) + rng.normal(0, 0.4, (ROWS, columns))
    frame = pd.DataFrame((latent + 3).round().clip(1, 5)).add_prefix("q")
    return frame.assign(y=frame["q0"] * frame["q1"] + rng.normal(0, 0.3, ROWS))


def curve(rng, shape):
    """Independent rows in which a whole number has a strong effect, and there is little noise."""
    age = rng.integers(20, 55, ROWS)
    dose = rng.random(ROWS)
    return pd.DataFrame(
        {"age": age, "dose": dose, "y": shape(age, dose) + rng.normal(0, 0.02, ROWS)}
    )


def amount(rng, name):
    """Independent rows with an amount whose name holds a unit of time."""
    frame = pd.DataFrame({name: rng.normal(180, 50, ROWS).round(), "x": rng.random(ROWS)})
    return frame.assign(y=frame[name] / 30 + frame["x"] + rng.normal(0, 0.3, ROWS))


DEPENDENT: dict[str, Kind] = {
    "subjects by height, in runs": partial(subjects, attributes=["height"], shuffled=False),
    "subjects by height": partial(subjects, attributes=["height"]),
    "subjects with a weak effect": partial(subjects, attributes=["height", "age"], effect=0.6),
    "subjects by age and sex": partial(subjects, attributes=["age", "sex"]),
    "160 subjects by age, weight and sex": partial(
        subjects, attributes=["age", "weight", "sex"], count=160
    ),
    "subjects by coarse columns": partial(
        subjects, attributes=["sex", "region", "grade", "smokes"]
    ),
    "16 subjects": partial(subjects, attributes=["height", "age"], count=16),
    "subjects by a code": partial(subjects, attributes=["code"]),
    "subjects in runs only": runs,
    "3 random walks": partial(series, memory=1, columns=2),
    "9 random walks": partial(series, memory=1, columns=8),
    "series with long memory": partial(series, memory=0.95, columns=4),
}
INDEPENDENT: dict[str, Kind] = {
    "unsorted": ordinary,
    "sorted by the target": partial(ordinary, by=["y"]),
    "sorted by a fine column": partial(ordinary, by=["size"], noise=0.02),
    "sorted by a coarse column": partial(ordinary, by=["age"], noise=0.02),
    "sorted by text and the target": partial(ordinary, by=["shop", "y"]),
    "sorted by two columns": partial(ordinary, by=["rooms", "size"]),
    "3 ratings": partial(ratings, columns=3),
    "8 ratings": partial(ratings, columns=8),
    "a wave in a whole number": partial(curve, shape=lambda age, dose: np.sin(age / 3) * dose),
    "steps in a whole number": partial(curve, shape=lambda age, dose: age // 5 % 2 + dose),
    "an amount of minutes": partial(amount, name="total_day_minutes"),
    "a duration": partial(amount, name="delivery_time"),
}


def warns(frame: pd.DataFrame, seed: int) -> bool:
    """Whether `fit` advises a group or a time for this table."""
    warnings = rd.fit(frame, "y", leaves=2, seed=seed).warnings
    return any("--group" in warning or "--time" in warning for warning in warnings)


def main(repeats: int, wanted: str) -> None:
    for title, kinds in (("Should warn", DEPENDENT), ("Should stay quiet", INDEPENDENT)):
        print(title)
        for name, kind in kinds.items():
            if wanted in name:
                count = sum(
                    warns(kind(np.random.default_rng(seed)), seed) for seed in range(repeats)
                )
                print(f"  {name:38} warned on {count} of {repeats}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10, " ".join(sys.argv[2:]))
