"""What every result shares: plain data, a readable repr, and a table in notebooks.

Results know nothing of how they look: `report` registers a renderer for each type with the functions here.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

from rdbounds._core.page import Block, page_html
from rdbounds.version import __version__

#: The first keys of every JSON document.
STAMP = {"schema_version": 1, "rdbounds_version": __version__}
#: What a number rests on, surest first: rounded arithmetic alone, numerical integration, or random draws.
RIGOURS = ("exact", "quadrature", "statistical")
#: The least chance with which each statistical number lies on its safe side.
CONFIDENCE = 0.99


@singledispatch
def as_text(result: Any) -> str:
    raise TypeError(f"{type(result).__name__} has no text")


@singledispatch
def as_page(result: Any) -> Iterable[Block]:
    raise TypeError(f"{type(result).__name__} has no page")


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
        return page_html([[f"Warning: {text}" for text in getattr(self, "warnings", ())], *as_page(self)])


def grade(rigour: str) -> dict[str, Any]:
    """The keys that say how sure a result is."""
    confidence = {"confidence": CONFIDENCE} if rigour == "statistical" else {}
    return {"numerical": rigour != "exact", "rigour": rigour, **confidence}


@dataclass(frozen=True, repr=False)
class Graded(Result):
    #: "exact", "quadrature" or "statistical". Of two ends, it is the weaker one's.
    rigour: str = field(kw_only=True)

    @property
    def numerical(self) -> bool:
        """Whether it rests on quadrature or on random draws, and so is not a proof."""
        return self.rigour != "exact"

    @property
    def confidence(self) -> float | None:
        """The least chance that each end holds, if it is statistical."""
        return grade(self.rigour).get("confidence")
