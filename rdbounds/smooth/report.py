"""Convergence orders, designs and cells, as text and HTML."""

from rdbounds._core.formats import html_table
from rdbounds._core.listing import listing
from rdbounds._core.results import as_html, as_text
from rdbounds._core.text import number, paragraph, table
from rdbounds.smooth.cell_geometry import Cells
from rdbounds.smooth.convergence import Convergence
from rdbounds.smooth.design import Design

Grid = tuple[list[str], list[list[str]]]
NOTEBOOK_ROWS = 32
ORDERS = (
    "Here a = min(s, 1). These are orders, without constants or the trees' log factors, and not bounds: compare how "
    "they fall as n grows."
)
DEFINITIONS = (
    "A cell's diameter is the largest distance between its points, in the features' own units, and mu is its share of "
    "the points. The partition's diameter is sqrt(sum mu*diam^2). Regularity is the widest diameter over "
    "sum mu*diam: 1 is even, and a high value in well-filled cells suggests outliers or clusters."
)


def _orders(result: Convergence) -> Grid:
    return ["estimator", "f", "squared error", "formula", "leaves"], [
        ["one tree", "any", number(result.tree), "n^(-2a/(2a+q))", number(result.leaves)],
        ["sum of trees", "additive", number(result.additive_forest), "q*n^(-2a/(2a+1))", ""],
        ["best possible", "additive", number(result.minimax), "max(q*n^(-2s/(2s+1)), q*log(d/q)/n)", ""],
    ]


def _setting(result: Convergence) -> str:
    return (
        f"n = {result.n:,}; f depends on q = {result.active:,} of d = {result.d:,} features and has smoothness "
        f"s = {result.smoothness:g}."
    )


def convergence_text(result: Convergence) -> str:
    return "\n\n".join([paragraph(_setting(result)), table(*_orders(result), "<<><>"), paragraph(ORDERS)])


@as_html.register
def convergence_html(result: Convergence) -> str:
    return html_table(*_orders(result), " ".join([_setting(result), ORDERS, *result.warnings]))


def _yes(value: bool) -> str:
    return "yes" if value else "no"


def _depths(result: Design) -> Grid:
    header = ["depth", "cells", "points per cell", "valid", "balanced", "diameter", "widest", "regularity"]
    rows = []
    for depth, cells in enumerate(result.cells):
        entry = cells.summary()
        points = " to ".join(f"{count:,}" for count in sorted({entry["smallest"], entry["largest"]}))
        figures = [number(entry[key]) for key in ("diameter", "largest_diameter", "regularity")]
        rows.append([str(depth), f"{cells.n_leaves:,}", points, _yes(cells.valid), _yes(cells.balanced), *figures])
    if result.risk_bounds:
        header.append("risk bound")
        for row, bound in zip(rows, result.risk_bounds, strict=True):
            row.append(number(bound, "upper"))
    return header, rows


def _title(result: Design) -> str:
    return f"k-d tree on n = {result.n:,}; features: {listing(result.features, 20)}."


def _guarantee(result: Design) -> list[str]:
    if result.depth is None:
        return []
    return [
        f"Best depth: {result.depth}. Leaf averaging there has in-sample risk at most "
        f"{number(result.risk_bound, 'upper')}. The sharp form of the bound, with a quarter of the bias term, gives "
        f"{number(result.sharp_risk_bound, 'upper')} at depth {result.sharp_depth}.",
        f"Both assume that |f(x) - f(x')| <= {result.lipschitz:g}*|x - x'|^{result.smoothness:g}, that f depends only "
        f"on these features, that none of them was made from or picked by y, and uncorrelated noise of variance at "
        f"most {result.sigma2:g}. They say nothing about new points.",
    ]


def design_text(result: Design) -> str:
    header, rows = _depths(result)
    rules = (
        f"Valid: every cell's count is at least {result.cells[0].min_count:,}. "
        f"Balanced: every share is within a factor {result.cells[0].balance:g} of an equal one."
    )
    notes = map(paragraph, [*_guarantee(result), f"{DEFINITIONS} {rules}"])
    return "\n\n".join([paragraph(_title(result)), table(header, rows, ">" * len(header)), *notes])


@as_text.register
def design_repr(result: Design) -> str:
    best = (
        "" if result.depth is None else f", risk at most {number(result.risk_bound, 'upper')} at depth {result.depth}"
    )
    return f"Design(n = {result.n:,}, q = {len(result.features):,}, depths 0 to {len(result.cells) - 1}{best})"


@as_html.register
def design_html(result: Design) -> str:
    return html_table(*_depths(result), " ".join([_title(result), *_guarantee(result), *result.warnings]))


def _cells(cells: Cells, most: int | None = None) -> Grid:
    columns = (cells.leaf, cells.counts, cells.shares, cells.diameters, cells.valid_cells, cells.balanced_cells)
    return ["cell", "points", "share", "diameter", "valid", "balanced"], [
        [str(leaf), f"{count:,}", number(share), number(diameter), _yes(valid), _yes(balanced)]
        for leaf, count, share, diameter, valid, balanced in zip(*(column[:most] for column in columns), strict=True)
    ]


def cells_text(cells: Cells) -> str:
    return table(*_cells(cells), ">>>>>>")


@as_html.register
def cells_html(cells: Cells) -> str:
    cut = f"; the first {NOTEBOOK_ROWS} are shown" if len(cells.leaf) > NOTEBOOK_ROWS else ""
    return html_table(*_cells(cells, NOTEBOOK_ROWS), f"{cells!r}{cut}")
