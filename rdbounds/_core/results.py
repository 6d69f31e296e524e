"""What every result shares: plain data, a readable repr, and a table in notebooks.

Results know nothing of how they look: `report` registers a renderer for each type with the functions here.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

from rdbounds._core.page import page_html
from rdbounds.version import __version__

#: The first keys of every JSON document.
STAMP = {"schema_version": 1, "rdbounds_version": __version__}
#: What a number rests on, surest first: rounded arithmetic alone, numerical integration, or random draws.
RIGOURS = ("exact", "quadrature", "statistical")
#: The least chance with which each statistical number lies on its safe side.
CONFIDENCE = 0.99


def _unregistered(result: Any, *more: Any) -> Any:
    raise TypeError(f"{type(result).__name__} cannot be shown in this way")


#: A result's repr, its blocks for a page, and its plot on some axes.
as_text, as_page, as_plot = (singledispatch(_unregistered) for _ in range(3))


class Result(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that strict JSON can hold."""

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return page_html(
            [[f"Warning: {text}" for text in getattr(self, "warnings", ())], *as_page(self)]
        )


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
