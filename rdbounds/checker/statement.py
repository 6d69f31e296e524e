"""What a check proved, in words. The statement is meant to be true exactly as it is printed."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from .model import Entry, Model
from .published import THEOREMS
from .question import RULES, SLACK_DIGITS, Budget, Honest, Question
from .result import Verdict
from .stated_shapes import LAW_NAMES, StatedLevels, StatedNamed, StatedShape, StatedTable

_WIDTH = 100
#: A list is cut short after this many items, and a name or label after this many characters.
_ITEMS_SHOWN = 200
_CHARACTERS_SHOWN = 60
#: The reported floor is mentioned if it is more than this many times the claimed one.
_NOTABLY_HIGHER = 1.01


def statement(verdict: Verdict, question: Question) -> str:
    """The outcome, the model, the question, the proved ends, and what is taken on trust."""
    paragraphs = [
        f"The certificate {'holds' if verdict.holds else 'does not hold'}.",
        *(f"- {failure}" for failure in verdict.failures),
        "",
        *_model_paragraphs(question.model),
        "",
        f"Consider {_competitors(question)}. The least excess risk E (prediction - f(x))^2 among "
        "them is",
        "",
        f"    at least {_floor_words(verdict)};",
        f"    at most {_ceiling_words(verdict)}.",
        "",
        *_other_bounds(verdict),
        *_trusted(verdict, question.model),
        f"SHA-256 of the file: {verdict.sha256}",
    ]
    return "\n".join(map(_wrapped, paragraphs))


def _wrapped(paragraph: str) -> str:
    """The paragraph in lines of at most `_WIDTH`, with a hanging indent if it is a list's item."""
    indent = "  " if paragraph.startswith("-") else ""
    return textwrap.fill(paragraph, _WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _model_paragraphs(model: Model) -> Iterator[str]:
    """The model, with an item for each entry of the file."""
    yield f"Let f(x) be {_written(model.intercept)} plus the effects of these independent features:"
    first = 1
    for entry in model.entries[:_ITEMS_SHOWN]:
        yield f"- {_entry_words(entry, first)}"
        first += len(entry.factors)
    if len(model.entries) > _ITEMS_SHOWN:
        yield f"- x{first} to x{len(model.features)}: see the file"
    reading = "Each number stands for the nearest 64-bit float."
    if not all(isinstance(entry.stated, StatedNamed) for entry in model.entries):
        reading += " Probabilities that are listed for a feature are divided by their exact sum."
    yield reading


def _entry_words(entry: Entry, first: int) -> str:
    """An entry whose first feature is x{first}."""
    words = f"x{first}"
    if len(entry.factors) > 1:
        words += f" to x{first + len(entry.factors) - 1}"
    if entry.name:
        words += f" ({_written(entry.name)})"
    words += f": {_shape_words(entry.stated)}"
    if any(factor != 1 for factor in entry.factors):
        words += f", times {_listed(entry.factors)}"
    return words


def _shape_words(stated: StatedShape) -> str:
    """A law and its function."""
    if isinstance(stated, StatedLevels):
        order = "cut in that order" if stated.ordered else "unordered"
        return (
            f"levels {_listed(stated.labels)}, {order}, with probabilities "
            f"{_listed(stated.probabilities)} and effects {_listed(stated.effects)}"
        )
    if isinstance(stated, StatedNamed):
        parameters = f"loc {_written(stated.loc)}, scale {_written(stated.scale)}"
        if stated.law == "lognorm":
            parameters += f", s {_written(stated.s)}"
        law = f"{LAW_NAMES[stated.law]} ({parameters})"
    elif len(stated.probabilities) == 1:
        law = f"uniform on {_listed(stated.edges)}"
    else:
        law = f"a histogram with edges {_listed(stated.edges)}"
        law += f" and probabilities {_listed(stated.probabilities)}"
    return f"{law}, with the effect {_function_words(stated.phi)}"


def _function_words(phi: StatedTable | list[float]) -> str:
    """A table, or the polynomial that has these coefficients."""
    if isinstance(phi, StatedTable):
        return f"{_listed(phi.y)} at {_listed(phi.x)}, straight between and flat beyond"
    terms = []
    for power, coefficient in enumerate(phi):
        if coefficient:
            variable = {0: "", 1: " x"}.get(power, f" x^{power}")
            terms.append(_written(coefficient) + variable)
    return " + ".join(terms).replace("+ -", "- ") or "0"


def _competitors(question: Question) -> str:
    """The trees that compete, with the slack that a leaf's mass is allowed."""
    if isinstance(question, Budget):
        return f"trees whose leaves number at most {question.leaves:,}, whatever they predict"
    assert isinstance(question, Honest)
    if question.min_leaf:
        size = (
            f"each leaf expects at least {_written(question.min_leaf)} of the samples, less a "
            f"slack of 1e-{SLACK_DIGITS} times that number,"
        )
    else:
        size = "a leaf may have any positive probability"
    return (
        f"honest trees whose leaves average n = {question.counts.n:,} fresh samples, with noise of "
        f"mean 0 and variance {_written(float(question.sigma2))} at every x, where {size} and an "
        f"empty leaf predicts {RULES[question.rule]}"
    )


def _floor_words(verdict: Verdict) -> str:
    """The words that follow "at least": the proved floor and its method, or why it is 0."""
    if verdict.lower_method == "none":
        return "0, as the file has no proof of a higher floor"
    if verdict.lower == 0:
        return "0, as no higher floor is proved"
    return f"{_rounded(verdict.lower, ROUND_FLOOR)}, by the {verdict.lower_method} floor"


def _ceiling_words(verdict: Verdict) -> str:
    """The words that follow "at most": the proved ceiling, or why there is none."""
    if verdict.upper == math.inf:
        return "infinity, as no ceiling is proved"
    return f"{_rounded(verdict.upper, ROUND_CEILING)}, by the tree in the file"


def _other_bounds(verdict: Verdict) -> Iterator[str]:
    """The reported floor if it is higher than the checked one, and the published bounds."""
    if verdict.reported_lower > _NOTABLY_HIGHER * max(verdict.claimed_lower, verdict.lower):
        yield (
            f"The file also reports the floor {_rounded(verdict.reported_lower, ROUND_FLOOR)}, by "
            f"the method {_written(verdict.reported_method)}. That higher floor is not checked."
        )
    for theorem, bound in verdict.published.items():
        if bound > 0:
            yield f"The formula of {THEOREMS[theorem]} reaches {_rounded(bound, ROUND_FLOOR)}."


def _trusted(verdict: Verdict, model: Model) -> Iterator[str]:
    """The software and the theorems on which the statement rests."""
    yield "Taken on trust:"
    yield (
        "- FLINT's balls, IEEE 754 floats, and the proofs in the rdbounds manual, which are not "
        "peer reviewed."
    )
    has_uniform_line = any(entry.shape.rise is not None for entry in model.entries)
    if verdict.lower_method == "local_price" and has_uniform_line:
        yield (
            '- Gyorgy and Linder, "Optimal entropy-constrained scalar quantization of a uniform '
            'source".'
        )
    if verdict.published:
        names = " and ".join(THEOREMS[theorem] for theorem in verdict.published)
        yield (
            f'- For the published formulas alone, {names} of Tan, Agarwal and Yu, "A cautionary '
            'tale on fitting decision trees to data from additive models". They concern leaves '
            "that expect one sample and predict zero when empty, on features in the unit cube."
        )


def _rounded(bound: float, rounding: str) -> str:
    """Six digits, rounded in the direction that keeps them a bound."""
    return f"{Context(prec=6, rounding=rounding).plus(Decimal(bound)):g}"


def _written(value: str | float) -> str:
    """A float with all its digits, or quoted text that cannot steer a terminal."""
    text = repr(value)
    if isinstance(value, float):
        return text.removesuffix(".0")
    if len(text) > _CHARACTERS_SHOWN:
        return f"{text[:_CHARACTERS_SHOWN]}..."
    return text


def _listed(values: Sequence[str | float]) -> str:
    """The values in square brackets, with a count in place of those past `_ITEMS_SHOWN`."""
    shown = ", ".join(map(_written, values[:_ITEMS_SHOWN]))
    if len(values) > _ITEMS_SHOWN:
        shown += f", and {len(values) - _ITEMS_SHOWN:,} more"
    return f"[{shown}]"
