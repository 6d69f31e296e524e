"""What every result shares: plain data, a readable repr, and a table in notebooks."""

from abc import ABC, abstractmethod
from typing import Any


class Result(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that strict JSON can hold."""

    def __repr__(self) -> str:
        from rdbounds.report.display import as_repr

        return as_repr(type(self).__name__, self.to_dict())

    def _repr_html_(self) -> str:
        from rdbounds.report.display import as_html

        return as_html(type(self).__name__, self.to_dict())
