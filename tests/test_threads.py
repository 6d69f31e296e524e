"""What belongs to the whole process, when several threads use it."""

import csv
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sklearn.ensemble  # noqa: F401  (It loads OpenMP.)
from threadpoolctl import ThreadpoolController, threadpool_limits

from rdbounds._core import single_threaded
from rdbounds.data.layout import split


def most_threads(api):
    libraries = ThreadpoolController().select(user_api=api).info()
    return max(library["num_threads"] for library in libraries)


def set_blas_threads(count):
    """The thread that sets the limit ends, so it keeps no claim on it."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpool_limits, count, "blas").result()


@pytest.fixture
def two_blas_threads():
    before = most_threads("blas")
    set_blas_threads(2)
    yield
    set_blas_threads(before)


def test_the_limit_lasts_until_the_last_thread_leaves(two_blas_threads):
    entered = threading.Event()
    first_left = threading.Event()

    def second():
        ThreadpoolController().select(user_api="openmp").limit(limits=3)
        with single_threaded():
            entered.set()
            assert first_left.wait(60)
            assert most_threads("blas") == most_threads("openmp") == 1
        assert most_threads("openmp") == 3

    with ThreadPoolExecutor(1) as pool:
        with single_threaded():
            outcome = pool.submit(second)
            assert entered.wait(60)
        first_left.set()
        outcome.result()
    assert most_threads("blas") == 2


def test_the_limit_holds_within_a_users_own_limit():
    with threadpool_limits(2):
        with single_threaded():
            assert most_threads("blas") == most_threads("openmp") == 1
        assert most_threads("blas") == most_threads("openmp") == 2


def test_two_readers_share_the_limit_on_a_cells_length():
    before = csv.field_size_limit()
    long_cell = "x" * (before + 1)
    first = split(["a\n"], ",", "first")
    second = split(["b\n", long_cell], ",", "second")
    assert (next(first), next(second)) == (["a"], ["b"])
    first.close()
    assert next(second) == [long_cell]
    second.close()
    assert csv.field_size_limit() == before
