"""The repr and the notebook table of a result that has none of its own, and some shared phrases."""

from collections.abc import Iterator, Mapping
from typing import Any

from rdbounds._core import CONFIDENCE, Graded, Grid, Result, as_page, as_text, number
from rdbounds.models import Model

OVER_VARIANCE = "over 100%"
# A share of Var f up to this one rounds to 100%.
_WHOLE_SHARE = 1.005
_SHOWN_ITEMS = 6
_DIGITS = 6
_LONGEST_REPR_LINE = 110
# Two digits could round a correlation above this to 1.
_NEARLY_ONE = 0.99
_RESTS_ON = {
    "exact": "Both ends are proven, with rounding to the safe side.",
    "quadrature": "Both ends rest on numerical integration, so they are not proofs.",
    "statistical": (
        "The ends rest on numerical integration and on random draws, so they are not proofs. "
        f"Each holds with {CONFIDENCE:.0%} confidence."
    ),
}


def rigour(result: Graded) -> str:
    """The sentences that say how far the two ends of a bracket are proven."""
    return f"Rigour: {result.rigour}. {_RESTS_ON[result.rigour]}"


def correlations(model: Model) -> str:
    """The range of a correlated model's correlations, in words."""
    ends = []
    for end in model.describe()["correlation_range"]:
        digits = _DIGITS if abs(end) > _NEARLY_ONE else 2
        ends.append(f"{end:z.{digits}g}")
    return f"copula correlation {' to '.join(dict.fromkeys(ends))}"


def leaves_text(count: int) -> str:
    """A number of leaves in words, such as "1 leaf" or "1,024 leaves"."""
    return f"{count:,} {'leaf' if count == 1 else 'leaves'}"


def share_text(risk: float, variance: float | None) -> str:
    """A risk as a percentage of Var f, or a dash if that is 0 or unknown."""
    if not variance:
        return "-"
    if risk > _WHOLE_SHARE * variance:
        return OVER_VARIANCE
    return f"{number(100 * risk / variance, digits=3)}%"


@as_text.register
def _repr(result: Result) -> str:
    """The result's fields on one line if they fit, and otherwise each on a line of its own."""
    name = type(result).__name__
    fields = [f"{key}={text}" for key, text in _fields(result.to_dict())]
    one_line = f"{name}({', '.join(fields)})"
    if len(one_line) <= _LONGEST_REPR_LINE:
        return one_line
    lines = [f"    {field}," for field in fields]
    return "\n".join([f"{name}(", *lines, ")"])


@as_page.register
def _page(result: Result) -> list[Grid]:
    """A table of the result's fields. Its warnings are shown apart from the table."""
    document = result.to_dict()
    document.pop("warnings", None)
    return [Grid(("field", "value"), list(_fields(document)), "<<", type(result).__name__)]


def _fields(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The dotted name and the text of each field that has a value, however deeply it is nested."""
    for key, value in document.items():
        if isinstance(value, Mapping):
            yield from _fields(value, f"{prefix}{key}.")
        elif value is not None and value != []:
            yield prefix + key, _text(value, _side(key, document))


def _side(key: str, document: Mapping[str, Any]) -> str | None:
    """The side on which a field is a bound, "lower" or "upper", or None if it is no bound."""
    if key == "value":
        return document.get("side")
    for side in ("lower", "upper"):
        if key.endswith(side):
            return side
    return None


def _text(value: Any, side: str | None) -> str:
    """A value as Python would write it, but with rounded numbers and shortened lists."""
    if isinstance(value, list | tuple):
        items = [_text(item, side) for item in value[:_SHOWN_ITEMS]]
        if len(value) > _SHOWN_ITEMS:
            items.append("...")
        return f"[{', '.join(items)}]"
    if isinstance(value, float):
        return number(value, side, _DIGITS).replace(",", "")
    return repr(value)
