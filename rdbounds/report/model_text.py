"""A model in a few lines, to head a page of results."""

from typing import Any

from rdbounds._core import listing
from rdbounds.models import Model, Structure

_SHOWN_VALUES = 10


def model_lines(model: Model) -> list[str]:
    """The kind of model and its features, then its coefficients or terms, and its correlation."""
    facts = model.describe()
    correlated = model.structure is Structure.COPULA
    lines = [_kind_and_features(facts, "correlated" if correlated else "independent")]
    if "interactions" in facts:
        terms = [":".join(names) for names in facts["interactions"]]
        lines.append(f"interactions = {listing(terms)}")
    elif facts["kind"] != "additive":
        lines.append(f"beta = {_values(facts, 'beta')}")
    if correlated:
        ends = dict.fromkeys(_text(value) for value in facts["correlation_range"])
        lines.append(f"correlation = {' to '.join(ends)}, in a Gaussian copula")
    return lines


def _kind_and_features(facts: dict[str, Any], dependence: str) -> str:
    """The first line, from what `Model.describe` gives."""
    count = "1 feature" if facts["d"] == 1 else f"{facts['d']:,} features"
    if facts["kind"] == "boolean":
        return f"Linear model on {dependence} 0/1 features: {count}, P(1) = {_values(facts, 'pi')}"
    if facts["kind"] == "linear":
        laws = _values(facts, "marginal" if "marginal" in facts else "marginals")
        return f"Linear model on {dependence} continuous features: {count}, {laws}"
    if facts["kind"] == "slopes":
        box = f"q_min = {facts['q_min']:g}, volume = {facts['volume']:g}"
        return f"Additive model with slopes at least beta: {count}, {box}"
    names = _values(facts, "features")
    return f"{facts['kind'].capitalize()} model on {dependence} features: {count} ({names})"


def _values(facts: dict[str, Any], key: str) -> str:
    """The first few values of a fact. Of a long list, a model describes only the head."""
    only_head = f"{key}_head" in facts
    values = facts[f"{key}_head"] if only_head else facts[key]
    if not isinstance(values, list):
        values = [values]
    shown = [_text(value) for value in values[:_SHOWN_VALUES]]
    if only_head or len(values) > _SHOWN_VALUES:
        shown.append("...")
    return ", ".join(shown)


def _text(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"
