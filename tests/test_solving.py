"""Solvers neither swallow Ctrl-C nor leave the process changed."""

import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
import scs
from scipy import stats

import rdbounds as rd
from rdbounds._core.solving import solve
from rdbounds.floors.methods import floor
from rdbounds.risk.question import Budget


def question(rho):
    return Budget(rd.LinearModel([1, 2], stats.norm(), correlation=[[1, rho], [rho, 1]]), 4)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_stops_scs(monkeypatch):
    timer, real = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)), scs.solve
    monkeypatch.setattr(
        scs, "solve", lambda *args, **kwargs: timer.start() or real(*args, **kwargs)
    )
    x = cp.Variable((8, 8), PSD=True)
    problem = cp.Problem(cp.Maximize(cp.log_det(x) - cp.trace(np.diag(np.arange(1, 9)) @ x)))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            solve(problem, "SCS", eps=1e-300, max_iters=10**6)
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.slow
def test_an_interrupted_floor_is_not_remembered(monkeypatch):
    asked = question(0.5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scs, "solve", lambda *args, **kwargs: {"info": {"status_val": -5}})
        patch.setattr(
            signal, "raise_signal", lambda number: signal.default_int_handler(number, None)
        )
        floor(asked, slow=False)
    assert not floor(asked, slow=False).reasons


@pytest.mark.slow
def test_threads_leave_the_output_and_the_warnings_as_they_were():
    stdout, filters = sys.stdout, list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        found = list(
            pool.map(lambda rho: floor(question(rho), slow=False).value, (0.2, 0.4, 0.6, 0.8))
        )
    assert min(found) > 0 and sys.stdout is stdout and warnings.filters == filters
