"""Time and peak memory of `rdbounds fit` on CSV files of 20 columns, as the rows double. Takes a few minutes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# From 500,000 rows on, one fold is held out, so both sizes do the same work per row.
SIZES = (500_000, 1_000_000)


def write(path, rows):
    rng = np.random.default_rng(0)
    with open(path, "w") as file:
        file.write(",".join([*(f"x{j}" for j in range(19)), "y"]) + "\n")
        for _ in range(rows // 50_000):
            X = rng.random((50_000, 19))
            y = np.sin(2 * np.pi * X[:, 0]) + X[:, 1:] ** 2 @ (1 / np.arange(1, 19)) + rng.normal(0, 0.3, len(X))
            np.savetxt(file, np.column_stack([X, y]), fmt="%.9g", delimiter=",")


def measure(path):
    """Processor seconds and peak megabytes of the command, in a process of its own."""
    command = [sys.executable, "-m", "rdbounds", "fit", path, "--target", "y", "-o", path.with_suffix(".toml")]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("rdbounds fit failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


if __name__ == "__main__":
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in SIZES:
            write(Path(folder, "data.csv"), rows)
            seconds, megabytes = measure(Path(folder, "data.csv"))
            times.append(seconds)
            print(f"{rows:>9,} rows: {seconds:5.0f} s, {megabytes:5.0f} MB", flush=True)
    print(f"Twice the rows took {times[1] / times[0]:.2f} times as long.")
