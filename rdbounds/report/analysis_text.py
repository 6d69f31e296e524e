"""An analysis as a page that reads without the paper at hand."""

from collections.abc import Iterator
from typing import Any

from rdbounds._core import Block, Grid, Remarks, as_page, as_text, listing, number, page_text
from rdbounds.models import Structure
from rdbounds.oracle.analysis import Analysis, AtSize
from rdbounds.oracle.bracket import Bracket, Ends
from rdbounds.oracle.sample_size import SampleSize
from rdbounds.report.display import leaves_text, rigour

_NAMES = (
    "Theorem B.5",
    "Theorem 5.3",
    "Lemma 4.1",
    "Theorem 4.2",
    "Theorem C.1",
    "Theorem 5.1",
    "Proposition 5.2",
)
THEOREMS = {name.lower().replace(" ", "_").replace(".", "_"): name for name in _NAMES}
_SIGNS = {"lower": ">=", "upper": "<="}
_RULES = {
    "ancestor": "ancestor's mean (real trees)",
    "zero": "zero (the paper)",
    "cell_mean": "its true mean (ideal)",
}
_ENDS = ["at least", "at most", "of Var f", "leaves"]
_OVER = "over 100%"
_VACUOUS = "An upper bound above Var f is vacuous: predicting the mean of f does better."
_RISK = "Risk is the expected squared error against f; add the noise variance for test MSE."


@as_text.register
def analysis_text(analysis: Analysis) -> str:
    return page_text(_page(analysis))


@as_page.register
def _page(analysis: Analysis) -> Iterator[Block]:
    yield _heading(analysis)
    results = analysis.results
    if results and results[0].brackets:
        first = next(iter(results[0].brackets.values()))
        yield (shown := _bracket_table(analysis))
        vacuous = [_VACUOUS] * any(_OVER in cell for row in shown.rows for cell in row)
        yield Remarks([*_bracket_notes(results), *vacuous, rigour(first)])
        if len(results) == 1:
            yield [_tree_summary(first)]
    if results:
        published = (
            _published_table(analysis)
            if len(results) == 1
            else _published_sweep(results, analysis.variance)
        )
        applies = any(bound.value is not None for at in results for bound in at.bounds.values())
        yield published if applies else "No published bound applies."
        yield Remarks(_published_notes(results, analysis.variance))
    if size := analysis.sample_size:
        mse = number(size.risk + size.sigma2, digits=7)
        yield [
            f"Samples needed for an excess risk of {_with_share(size.risk, analysis.variance)}, a test MSE of {mse}"
        ]
        yield Remarks([*_sample_size(size), rigour(size)])
    if budget := analysis.leaf_budget:
        title = f"Risk of the best tree with at most {leaves_text(budget.leaves)}, however it is trained"
        yield Grid(_ENDS, [_ends(budget, analysis.variance)], ">>>>", title)
        yield Remarks([*budget.notes, rigour(budget)])
    yield [_scope(analysis)]


def _scope(analysis: Analysis) -> str:
    honest: list[Any] = [
        *(found for at in analysis.results for found in at.brackets.values()),
        analysis.sample_size,
    ]
    least, sentences = next((found.min_leaf for found in honest if found), 1), [_RISK]
    if analysis.results or analysis.sample_size:
        whose = f"whose leaves each expect at least {'one sample' if least == 1 else f'{least:g} samples'}"
        whose = whose if least else "with leaves of any size"
        sentences.append(
            f"The figures for n samples bound honest trees (leaf means from n fresh samples) {whose}."
        )
    if analysis.leaf_budget:
        sentences.append(
            "The figures for a number of leaves bound any tree, ordinary CART included, at any n."
        )
        return " ".join(
            [*sentences, "None speaks of forests, boosting, linear leaves or oblique splits."]
        )
    others = "forests, boosting, shrinkage, oblique splits or trees that are not honest"
    return " ".join([*sentences, f"They say nothing of {others}."])


def _ends(found: Ends, variance: float | None) -> list[str]:
    low, high = _share(found.lower, variance), _share(found.upper, variance)
    share = low if low == high else f"{low[:-1]}{' to ' if high == _OVER else '-'}{high}"
    return [
        number(found.lower, "lower"),
        number(found.upper, "upper"),
        share,
        f"{found.tree.n_leaves:,}",
    ]


def _values(facts: dict[str, Any], key: str) -> str:
    values = facts.get(key, facts.get(f"{key}_head"))
    values = values if isinstance(values, list) else [values]
    shown = ", ".join(value if isinstance(value, str) else f"{value:.10g}" for value in values[:10])
    return shown + (", ..." if len(values) > 10 or f"{key}_head" in facts else "")


def _heading(analysis: Analysis) -> list[str]:
    facts = analysis.model.describe()
    count = f"{facts['d']:,} feature{'s' * (facts['d'] != 1)}"
    joined = "correlated" if analysis.model.structure is Structure.COPULA else "independent"
    if facts["kind"] == "boolean":
        lines = [f"Linear model on {joined} 0/1 features: {count}, P(1) = {_values(facts, 'pi')}"]
    elif facts["kind"] == "linear":
        laws = _values(facts, "marginal" if "marginal" in facts else "marginals")
        lines = [f"Linear model on {joined} continuous features: {count}, {laws}"]
    elif facts["kind"] == "slopes":
        box = f"q_min = {facts['q_min']:g}, volume = {facts['volume']:g}"
        lines = [f"Additive model with slopes at least beta: {count}, {box}"]
    else:
        lines = [
            f"{facts['kind'].capitalize()} model on {joined} features: {count} ({_values(facts, 'features')})"
        ]
    if "interactions" in facts:
        lines.append(
            f"interactions = {listing([':'.join(names) for names in facts['interactions']])}"
        )
    elif facts["kind"] != "additive":
        lines.append(f"beta = {_values(facts, 'beta')}")
    if analysis.model.structure is Structure.COPULA:
        between = " to ".join(
            dict.fromkeys(f"{value:.10g}" for value in facts["correlation_range"])
        )
        lines.append(f"correlation = {between}, in a Gaussian copula")
    setting = [f"n = {analysis.results[0].n:,}"] if len(analysis.results) == 1 else []
    setting.append(f"noise variance = {analysis.sigma2:g}")
    if analysis.variance is not None:
        setting.append(
            f"Var f = {number(analysis.variance)} (the risk of predicting the mean of f)"
        )
    return [*lines, ", ".join(setting)]


def _share(value: float, variance: float | None) -> str:
    if not variance:
        return "-"
    return f"{number(100 * value / variance, None, 3)}%" if value <= 1.005 * variance else _OVER


def _with_share(value: float, variance: float | None) -> str:
    return number(value) + (f" ({_share(value, variance)} of Var f)" if variance else "")


def _bracket_table(analysis: Analysis) -> Grid:
    header = ["n", "empty leaves predict", *_ENDS]
    pairs = ((rule, at) for rule in analysis.results[0].brackets for at in analysis.results)
    rows = [
        [f"{at.n:,}", _RULES[rule], *_ends(at.brackets[rule], analysis.variance)]
        for rule, at in pairs
    ]
    skip = int(len(analysis.results) == 1)
    title = "Risk of the best honest tree: no such tree beats the floor, and a real one attains the ceiling"
    return Grid(header[skip:], [row[skip:] for row in rows], "><>>>>"[skip:], title)


def _bracket_notes(results: tuple[AtSize, ...]) -> Iterator[str]:
    sizes: dict[tuple[str, str], list[str]] = {}
    for at in results:
        for rule, found in at.brackets.items():
            for note in found.notes:
                sizes.setdefault((rule, note), []).append(f"{at.n:,}")
    for (rule, note), where in sizes.items():
        yield f"{rule}, n = {'; '.join(where)}: {note}" if len(results) > 1 else f"{rule}: {note}"


def _tree_summary(found: Bracket) -> str:
    risk, tree = found.risk, found.tree
    if tree.n_leaves == 1:
        return f"The attaining tree ({found.empty_leaf}) is a single leaf: no split that was tried pays for its noise."
    low, high = (
        number(risk.min_samples_per_leaf, digits=3),
        number(risk.max_samples_per_leaf, digits=3),
    )
    names = listing(tree.features, 12, tree.name)
    size = f"{low if low == high else f'{low} to {high}'} sample{'s' * (high != '1')} each"
    return f"The attaining tree ({found.empty_leaf}) has {tree.n_leaves:,} leaves of {size}, and splits on {names}."


_PUBLISHED = "Published bounds (Tan, Agarwal and Yu), for trees whose empty leaves predict zero"


def _value(bound: Any) -> str:
    if bound.value is None:
        return "vacuous" if bound.vacuous else "n/a"
    return number(bound.value, bound.side)


def _vacuous(bound: Any, variance: float | None) -> bool:
    return bound.side == "upper" and variance is not None and (bound.value or 0) > variance


def _how(bound: Any) -> str:
    if not hasattr(bound, "check"):
        return "" if bound.value is None else f"formula, s = {bound.s:,}"
    if bound.check is None:
        return "cvxpy, certified" if bound.method == "cvxpy" else "closed form alone"
    if bound.check.agreed:
        return f"closed form; cvxpy agrees to {max(bound.check.relative_gap, 1e-15):.0e}"
    return "closed form; cvxpy did NOT agree"


def _published_table(analysis: Analysis) -> Grid:
    at = analysis.results[0]
    rows = []
    for key, bound in at.bounds.items():
        sign = "" if bound.value is None else f"{_SIGNS[bound.side]} "
        share = "" if bound.value is None else _share(bound.value, analysis.variance)
        if _vacuous(bound, analysis.variance):
            share = "vacuous"
        status = at.statuses.get(key, "asymptotic" if sign == "<= " else "")
        rows.append([THEOREMS[key], sign + _value(bound), share, status, _how(bound)])
    keep = [k for k in range(5) if any(row[k] not in ("", "-") for row in rows)]
    table = [["result", "risk", "of Var f", "status", "computed by"], list("<>><<"), *rows]
    header, align, *rows = ([row[k] for k in keep] for row in table)
    return Grid(header, rows, "".join(align), _PUBLISHED)


def _published_sweep(results: tuple[AtSize, ...], variance: float | None) -> Grid:
    def cell(bound: Any, status: str) -> str:
        status = "vacuous" if _vacuous(bound, variance) else status
        return _value(bound) + f" ({status})" * (status != "confirmed")

    header = [f"{THEOREMS[key]} {_SIGNS[bound.side]}" for key, bound in results[0].bounds.items()]
    rows = [
        [
            f"{at.n:,}",
            *(cell(bound, at.statuses.get(key, "confirmed")) for key, bound in at.bounds.items()),
        ]
        for at in results
    ]
    return Grid(["n", *header], rows, ">" * (len(header) + 1), _PUBLISHED)


def _published_notes(results: tuple[AtSize, ...], variance: float | None) -> list[str]:
    notes = []
    if any(at.statuses for at in results):
        unmarked = "Unmarked lower bounds are confirmed" if len(results) > 1 else "Confirmed"
        notes.append(
            f"{unmarked}: at most the floor for zero. Refuted: above a real tree's risk. Undecided: between."
        )
    for at in results:
        for key, bound in at.bounds.items():
            if bound.value is None:
                reason = getattr(bound, "reason", "")
                verb = "is" if getattr(bound, "vacuous", False) else "does not apply:"
                notes.append(f"{THEOREMS[key]} {verb} {reason}.")
            elif key == "proposition_5_2":
                notes.append(
                    "Proposition 5.2 (corrected) is an asymptotic upper bound: it need not hold at a given n."
                )
            elif getattr(bound, "rigour", "exact") != "exact":
                notes.append(
                    "The intervals and slopes for Theorems C.1 and 5.1 were chosen numerically."
                )
            if _vacuous(bound, variance):
                notes.append(_VACUOUS)
            if len(results) > 1 and hasattr(bound, "check"):
                notes.append(f"{THEOREMS[key]} is computed by {_how(bound)}.")
    return list(dict.fromkeys(notes))


def _sample_size(size: SampleSize) -> Iterator[str]:
    if size.reason:
        yield f"{size.reason[0].upper()}{size.reason[1:]}."
    if size.necessary and size.necessary > 1:
        yield f"No honest tree of the kind described below gets there with fewer than {size.necessary:,} samples."
    if size.tree and size.sufficient:
        leaves = leaves_text(size.tree.n_leaves)
        yield f"A tree of {leaves} gets there with {size.sufficient:,} (risk {number(size.achieved, 'upper')})."
    if size.necessary_leaves and size.necessary_leaves > 1:
        yield f"No tree at all, however it is trained, gets there with fewer than {size.necessary_leaves:,} leaves."
    if size.least_squares:
        count = f"{size.least_squares:,}" if size.least_squares < 10**18 else "over 1e18"
        yield f"Least squares needs about {count} (approximate: exact for Gaussian features)."
    yield f"Empty leaves predict {_RULES[size.empty_leaf]}. The samples that finding the splits takes are not counted."
