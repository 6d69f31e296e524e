"""What every result shares: plain data, a readable repr, and a table in notebooks.

Results know nothing of how they look: `report` registers a renderer for each type with the functions here.
"""

from abc import ABC, abstractmethod
from functools import singledispatch
from typing import Any

from rdbounds.version import __version__

#: The first keys of every JSON document.
STAMP = {"schema_version": 1, "rdbounds_version": __version__}


@singledispatch
def as_text(result: Any) -> str:
    raise TypeError(f"{type(result).__name__} has no text")


@singledispatch
def as_html(result: Any) -> str:
    raise TypeError(f"{type(result).__name__} has no HTML")


@singledispatch
def as_plot(result: Any, ax: Any = None) -> Any:
    raise TypeError(f"{type(result).__name__} has no plot")


class Result(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that strict JSON can hold."""

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)
