"""What every result shares: plain data, a readable repr, and a table in notebooks.

Results know nothing of how they look: `report` registers a renderer for each type with the
functions here.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

from rdbounds._core.page import page_html
from rdbounds.version import __version__

#: The first keys of every JSON document.
STAMP = {"schema_version": 1, "rdbounds_version": __version__}
#: What a number rests on, surest first: rounded arithmetic, numerical integration, or random draws.
RIGOURS = ("exact", "quadrature", "statistical")
#: The least chance with which each statistical number lies on its safe side.
CONFIDENCE = 0.99


def _unregistered(result: Any, *more: Any, **options: Any) -> Any:
    raise TypeError(f"{type(result).__name__} cannot be shown in this way")


#: A result's repr.
as_text = singledispatch(_unregistered)
#: A result's blocks for a page.
as_page = singledispatch(_unregistered)
#: A result's plot on some axes.
as_plot = singledispatch(_unregistered)


class Result(ABC):
    """What a public function returns."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that strict JSON can hold."""

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        warnings = [f"Warning: {text}" for text in getattr(self, "warnings", ())]
        return page_html([warnings, *as_page(self)])


def grade(rigour: str) -> dict[str, Any]:
    """The keys that say how sure a result is."""
    if rigour == "statistical":
        return {"rigour": rigour, "confidence": CONFIDENCE}
    return {"rigour": rigour}


@dataclass(frozen=True, repr=False)
class Graded(Result):
    """A result that says what its numbers rest on."""

    #: "exact", "quadrature" or "statistical". Of two ends, it is the weaker one's.
    rigour: str = field(kw_only=True)

    @property
    def confidence(self) -> float | None:
        """The least chance that each end holds, if it is statistical."""
        return grade(self.rigour).get("confidence")
