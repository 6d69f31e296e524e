"""An analysis as a page that reads without the paper at hand."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rdbounds._core import (
    MAX_SAMPLES,
    Block,
    Grid,
    Remarks,
    as_page,
    as_text,
    listing,
    number,
    page_text,
)
from rdbounds.oracle.analysis import Analysis, AtSize
from rdbounds.oracle.bracket import Bracket, Ends
from rdbounds.oracle.sample_size import SampleSize
from rdbounds.report.display import OVER_VARIANCE, leaves_text, rigour, share_text
from rdbounds.report.model_text import model_lines
from rdbounds.report.published_text import VACUOUS, published_blocks

_RULES = {
    "ancestor": "ancestor's mean (real trees)",
    "zero": "zero (the paper)",
    "cell_mean": "its true mean (ideal)",
}
_EMPTY_LEAF_PREDICTS = {
    "ancestor": "the mean of its nearest ancestor that has some",
    "zero": "zero",
    "cell_mean": "its true mean",
}
#: The headings of the columns that `_ends` fills.
_ENDS = ["at least", "at most", "of Var f", "leaves"]
_HONEST_TITLE = (
    "Risk of the best honest tree: no such tree beats the floor, and a real one attains the ceiling"
)
_RISK = "Risk is the expected squared error against f; add the noise variance for test MSE."
_SHOWN_FEATURES = 12


@as_text.register
def analysis_text(analysis: Analysis) -> str:
    """The page as plain text."""
    return page_text(_page(analysis))


@as_page.register
def _page(analysis: Analysis) -> Iterator[Block]:
    """The model, a section for each question that was asked, and what the answers cover."""
    yield [*model_lines(analysis.model), _setting(analysis)]
    results = analysis.results
    if results and results[0].brackets:
        yield from _honest_blocks(results, analysis.variance)
    if results:
        yield from published_blocks(results, analysis.variance)
    if analysis.sample_size:
        yield from _sample_size_blocks(analysis.sample_size, analysis.variance)
    if analysis.leaf_budgets:
        yield from _leaf_blocks(analysis)
    if analysis.depth_budgets:
        yield from _depth_blocks(analysis)
    yield [" ".join(_scope(analysis))]


def _setting(analysis: Analysis) -> str:
    """The sample size if there is only one, the noise variance, and Var f."""
    facts = []
    if len(analysis.results) == 1:
        facts.append(f"n = {analysis.results[0].n:,}")
    facts.append(f"noise variance = {analysis.sigma2:g}")
    if analysis.variance is not None:
        facts.append(f"Var f = {number(analysis.variance)} (the risk of predicting the mean of f)")
    return ", ".join(facts)


def _ends(bracket: Ends, variance: float | None) -> list[str]:
    """A bracket's floor and ceiling, their shares of Var f, and the leaves of its tree."""
    low = share_text(bracket.lower, variance)
    high = share_text(bracket.upper, variance)
    if low == high:
        shares = low
    else:
        joint = " to " if high == OVER_VARIANCE else "-"
        shares = f"{low.removesuffix('%')}{joint}{high}"
    floor = number(bracket.lower, "lower")
    ceiling = number(bracket.upper, "upper")
    return [floor, ceiling, shares, f"{bracket.tree.n_leaves:,}"]


def _honest_blocks(results: Sequence[AtSize], variance: float | None) -> Iterator[Block]:
    """The brackets for honest trees, with a row for each rule for empty leaves and each n."""
    rows = []
    for rule in results[0].brackets:
        for at_size in results:
            ends = _ends(at_size.brackets[rule], variance)
            rows.append([f"{at_size.n:,}", _RULES[rule], *ends])
    header = ["n", "empty leaves predict", *_ENDS]
    # A single n stands in the heading, and needs no column.
    shown = slice(1 if len(results) == 1 else 0, None)
    yield Grid(header[shown], [row[shown] for row in rows], "><>>>>"[shown], _HONEST_TITLE)

    first = next(iter(results[0].brackets.values()))
    remarks = list(_honest_notes(results))
    if any(OVER_VARIANCE in cell for row in rows for cell in row):
        remarks.append(VACUOUS)
    yield Remarks([*remarks, rigour(first)])
    if len(results) == 1:
        yield [_tree_summary(first)]


def _honest_notes(results: Sequence[AtSize]) -> Iterator[str]:
    """Each distinct note on the brackets, once.

    A note that concerns only some of the rules for empty leaves, or some sizes, first names those.
    """
    sizes = defaultdict(list)
    for at_size in results:
        for rule, bracket in at_size.brackets.items():
            for note in bracket.notes:
                sizes[note, rule].append(f"{at_size.n:,}")
    rules = defaultdict(list)
    for (note, rule), own_sizes in sizes.items():
        rules[note, tuple(own_sizes)].append(rule)

    for (note, concerned), own_rules in rules.items():
        places = []
        if len(own_rules) < len(results[0].brackets):
            places.append(f"For the rule {' or '.join(own_rules)}.")
        if len(concerned) < len(results):
            places.append(f"At n = {'; '.join(concerned)}.")
        yield " ".join([*places, note])


def _tree_summary(bracket: Bracket) -> str:
    """The size of the tree that attains the ceiling, and the features that it uses."""
    tree = bracket.tree
    subject = f"The attaining tree ({bracket.empty_leaf})"
    if tree.n_leaves == 1:
        return f"{subject} is a single leaf: no split that was tried pays for its noise."
    fewest = number(bracket.risk.min_samples_per_leaf, digits=3)
    most = number(bracket.risk.max_samples_per_leaf, digits=3)
    samples = fewest if fewest == most else f"{fewest} to {most}"
    unit = "sample" if most == "1" else "samples"
    names = listing(tree.features, _SHOWN_FEATURES, tree.name)
    size = f"{tree.n_leaves:,} leaves of {samples} {unit} each"
    return f"{subject} has {size}, and splits on {names}."


def _sample_size_blocks(size: SampleSize, variance: float | None) -> Iterator[Block]:
    """The target, and the samples and leaves that it takes."""
    target = number(size.risk)
    if variance:
        target += f" ({share_text(size.risk, variance)} of Var f)"
    test_mse = number(size.risk + size.sigma2, digits=7)
    yield [f"Samples needed for an excess risk of {target}, a test MSE of {test_mse}"]
    yield Remarks([*_sample_size_remarks(size), rigour(size)])


def _sample_size_remarks(size: SampleSize) -> Iterator[str]:
    """A sentence for each figure that is known and says something."""
    if size.reason:
        yield f"{size.reason[0].upper()}{size.reason[1:]}."
    if size.necessary and size.necessary > 1:
        yield (
            "No honest tree of the kind described below gets there with fewer than "
            f"{size.necessary:,} samples."
        )
    if size.tree and size.sufficient:
        leaves = leaves_text(size.tree.n_leaves)
        risk = number(size.achieved, "upper")
        samples = "1 sample" if size.sufficient == 1 else f"{size.sufficient:,} samples"
        yield f"A tree of {leaves} gets there with {samples} (risk {risk})."
    if size.necessary_leaves and size.necessary_leaves > 1:
        yield (
            "No tree at all, however it is trained, gets there with fewer than "
            f"{size.necessary_leaves:,} leaves."
        )
    if size.least_squares:
        count = f"{size.least_squares:,}" if size.least_squares < MAX_SAMPLES else "over 1e18"
        yield f"Least squares needs about {count} (approximate: exact for Gaussian features)."
    yield (
        f"A leaf without samples predicts {_EMPTY_LEAF_PREDICTS[size.empty_leaf]}. "
        "The samples used to find the splits are not counted."
    )


def _leaf_blocks(analysis: Analysis) -> Iterator[Block]:
    """The brackets for trees with a limited number of leaves."""
    budgets = {budget.leaves: budget for budget in analysis.leaf_budgets}
    size = leaves_text(*budgets) if len(budgets) == 1 else "K leaves"
    title = f"Risk of the best tree with at most {size}, however it is trained"
    return _budget_blocks(title, "K", budgets, analysis.variance)


def _depth_blocks(analysis: Analysis) -> Iterator[Block]:
    """The brackets for trees of a limited depth."""
    budgets = {budget.depth: budget for budget in analysis.depth_budgets}
    depth = next(iter(budgets)) if len(budgets) == 1 else "D"
    title = f"Risk of the best tree of depth at most {depth}, however it is trained"
    return _budget_blocks(title, "D", budgets, analysis.variance)


def _budget_blocks(
    title: str, symbol: str, budgets: Mapping[int, Ends], variance: float | None
) -> Iterator[Block]:
    """A row for each limit on a tree's size, which `symbol` stands for, and the remarks on them."""
    if len(budgets) == 1:
        (budget,) = budgets.values()
        yield Grid(_ENDS, [_ends(budget, variance)], ">>>>", title)
    else:
        rows = [[f"{limit:,}", *_ends(budget, variance)] for limit, budget in budgets.items()]
        yield Grid([symbol, *_ENDS], rows, ">>>>>", title)

    notes = {limit: budget.notes for limit, budget in budgets.items()}
    rigours = {limit: [rigour(budget)] for limit, budget in budgets.items()}
    yield Remarks([*_said_once(symbol, notes), *_said_once(symbol, rigours)])


def _said_once(symbol: str, remarks: Mapping[int, Sequence[str]]) -> Iterator[str]:
    """Each distinct remark, after the limits that it concerns unless it concerns them all."""
    limits = defaultdict(list)
    for limit, own_remarks in remarks.items():
        for remark in own_remarks:
            limits[remark].append(str(limit))
    for remark, concerned in limits.items():
        if len(concerned) == len(remarks):
            yield remark
        else:
            yield f"At {symbol} = {', '.join(concerned)}. {remark}"


def _scope(analysis: Analysis) -> Iterator[str]:
    """The sentences that say what risk is, and which trees the figures cover."""
    yield _RISK
    if analysis.results or analysis.sample_size:
        yield (
            "The figures for n samples bound honest trees (leaf means from n fresh samples) "
            f"{_leaf_sizes(analysis)}."
        )
    limits = []
    if analysis.leaf_budgets:
        limits.append("a number of leaves")
    if analysis.depth_budgets:
        limits.append("a depth")
    if limits:
        yield (
            f"The figures for {' or '.join(limits)} bound any tree of that size, ordinary CART "
            "included, at any n. None speaks of forests, boosting, linear leaves or oblique splits."
        )
    else:
        yield (
            "They say nothing of forests, boosting, shrinkage, oblique splits or trees that are "
            "not honest."
        )


def _leaf_sizes(analysis: Analysis) -> str:
    """The rule on the size of leaves that the honest trees obey, in words."""
    least: float = 1
    if analysis.sample_size:
        least = analysis.sample_size.min_leaf
    elif analysis.results[0].brackets:
        least = next(iter(analysis.results[0].brackets.values())).min_leaf
    if least == 0:
        return "with leaves of any size"
    samples = "one sample" if least == 1 else f"{least:g} samples"
    return f"whose leaves each expect at least {samples}"
