"""The limit on numerical libraries' threads, when several threads ask for it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import sklearn.ensemble  # noqa: F401  (It loads OpenMP.)
from threadpoolctl import threadpool_info, threadpool_limits

from rdbounds._core import single_threaded


def limits(api):
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == api}


def test_the_limit_lasts_until_the_last_thread_leaves_though_the_first_leaves_first():
    entered = threading.Event()
    first_left = threading.Event()

    def second():
        with threadpool_limits(3, "openmp"):
            with single_threaded():
                entered.set()
                assert first_left.wait(60)
                inside = limits("blas") | limits("openmp")
            return inside, limits("openmp")

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        with single_threaded():
            outcome = pool.submit(second)
            assert entered.wait(60)
        first_left.set()
        assert outcome.result() == ({1}, {3})
        assert limits("blas") == limits("openmp") == {2}
