"""Run a cvxpy program without its warnings, and without losing a Ctrl-C."""

import signal
import sys
import threading
from contextlib import redirect_stdout, suppress
from typing import Any

from rdbounds._core.quiet import SHARED

_SCS_INTERRUPTED = -5


class _OthersOnly:
    """The standard output, less what this thread writes. SCS prints even when told to be quiet."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.stream = sys.stdout

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self.thread else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def solve(problem: Any, solver: str, **options: Any) -> bool:
    """Whether the solver gave a point, which is then in the variables. The caller judges it."""
    import cvxpy as cp

    with SHARED, suppress(cp.SolverError, ValueError):
        data, chain, inverse = problem.get_problem_data(solver, solver_opts=options)
        while True:
            with redirect_stdout(_OthersOnly()):
                raw = chain.solve_via_data(problem, data, solver_opts=options)
            if solver != cp.SCS or raw["info"]["status_val"] != _SCS_INTERRUPTED:
                break
            # SCS took the signal for itself, so pass it on. If Python's handler lets this thread
            # go on, it solves again.
            signal.raise_signal(signal.SIGINT)
        solution = chain.invert(raw, inverse)
        if solution.status in cp.settings.SOLUTION_PRESENT:
            problem.unpack(solution)
            return True
    return False
