"""The errors that rdbounds raises on purpose."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Bad input. The argument is kept apart, so that the command line can name its own option."""

    def __init__(self, argument: str, complaint: str) -> None:
        super().__init__(argument, complaint)
        self.argument = argument
        self.complaint = complaint

    def __str__(self) -> str:
        return f"{self.argument} {self.complaint}"


class SolverError(RuntimeError):
    """A computation failed, or its answer did not pass the check made on it.

    It is raised in place of a number that might be wrong. Bad input raises `ValueError` instead.

    Examples
    --------
    >>> import rdbounds as rd
    >>> try:
    ...     floor = rd.bracket(rd.BooleanModel([1]), n=100).lower
    ... except rd.SolverError:
    ...     floor = None
    >>> round(floor, 4)
    0.0202
    """


class MissingExtra(ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f'run pip install ".[{extra}]" in the rdbounds checkout'
        raise MissingExtra(
            f"this needs {module.partition('.')[0]}, from the '{extra}' extra: {advice}"
        ) from error
