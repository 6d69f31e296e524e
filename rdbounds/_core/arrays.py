"""Functions of arrays, and records whose fields are arrays of one length."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from rdbounds._core.checks import Array

#: A function that acts on each entry of an array.
Function = Callable[[Array], Array]
Record = TypeVar("Record", bound=NamedTuple)


def taken(record: Record, index: Array) -> Record:
    """The record with each of its fields cut down to the entries at this index."""
    return record._make(field[index] for field in record)
