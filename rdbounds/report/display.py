"""A result's plain data as a repr, and as a table for notebooks."""

from collections.abc import Iterator, Mapping
from typing import Any

from rdbounds._core import CONFIDENCE, Graded, Grid, Result, as_page, as_text, number
from rdbounds.models import Model

_SHOWN = 6
_RESTS_ON = {
    "exact": "Both ends are proven, with rounding to the safe side.",
    "quadrature": "Both ends are numerical, not proofs: they rest on quadrature of the components.",
    "statistical": "Both ends are numerical, not proofs: they rest on quadrature and on random draws. "
    f"Each holds with {CONFIDENCE:.0%} confidence.",
}


def _side(key: str, data: Mapping[str, Any]) -> str | None:
    """The direction in which a field is rounded, if it is a bound."""
    if key == "value":
        return data.get("side")
    return next((side for side in ("lower", "upper") if key.endswith(side)), None)


def _text(value: Any, side: str | None) -> str:
    if isinstance(value, list | tuple):
        items = [_text(item, side) for item in value[:_SHOWN]]
        return f"[{', '.join(items)}{', ...' if len(value) > _SHOWN else ''}]"
    return number(value, side, 6).replace(",", "") if isinstance(value, float) else repr(value)


def _fields(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in data.items():
        if isinstance(value, Mapping):
            yield from _fields(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            yield prefix + key, _text(value, _side(key, data))


@as_text.register
def _repr(result: Result) -> str:
    name, fields = (
        type(result).__name__,
        [f"{key}={text}" for key, text in _fields(result.to_dict())],
    )
    line = f"{name}({', '.join(fields)})"
    return (
        line
        if len(line) <= 110
        else f"{name}(\n" + "".join(f"    {field},\n" for field in fields) + ")"
    )


@as_page.register
def _page(result: Result) -> list[Grid]:
    rows = list(_fields(result.to_dict() | {"warnings": None}))
    return [Grid(("field", "value"), rows, "<<", type(result).__name__)]


def rigour(result: Graded) -> str:
    return f"Rigour: {result.rigour}. {_RESTS_ON[result.rigour]}"


def correlations(model: Model) -> str:
    """The range of a correlated model's correlations, in words."""
    values = model.describe()["correlation_range"]
    ends = dict.fromkeys(f"{end:z.6g}" if abs(end) > 0.99 else f"{end:z.2g}" for end in values)
    return f"copula correlation {' to '.join(ends)}"


def leaves_text(count: int) -> str:
    return f"{count:,} {'leaf' if count == 1 else 'leaves'}"
