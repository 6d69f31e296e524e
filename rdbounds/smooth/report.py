"""Orders of convergence, designs and cells, as pages for a terminal or a notebook.

A page is a list of blocks, each a paragraph or a `Grid`, which is a table. A grid's last argument
has a "<" or a ">" for each column, to align it on the left or the right.
"""

from rdbounds._core import Block, Grid, as_page, as_text, listing, number
from rdbounds.smooth.cell_geometry import Cells
from rdbounds.smooth.convergence import Convergence
from rdbounds.smooth.design import Design

_NOTEBOOK_ROWS = 32
_LISTED_FEATURES = 20
_ORDERS = (
    "Here a = min(s, 1). These are orders, without constants or the trees' log factors, and not "
    "bounds: compare how they fall as n grows."
)
_DEFINITIONS = (
    "A cell's diameter is the largest distance between its points, in the features' own units, and "
    "mu is its share of the points. The partition's diameter is sqrt(sum mu*diam^2). Regularity is "
    "the widest diameter over sum mu*diam: 1 is even, and a high value in well-filled cells "
    "suggests outliers or clusters."
)


@as_page.register
def _convergence_page(result: Convergence) -> list[Block]:
    setting = (
        f"n = {result.n:,}; f depends on q = {result.active:,} of d = {result.d:,} features "
        f"and has smoothness s = {result.smoothness:g}."
    )
    header = ["estimator", "f", "squared error", "formula", "leaves"]
    minimax_formula = "max(q*n^(-2s/(2s+1)), q*log(d/q)/n)"
    rows = [
        ["one tree", "any", number(result.tree), "n^(-2a/(2a+q))", number(result.leaves)],
        ["sum of trees", "additive", number(result.additive_forest), "q*n^(-2a/(2a+1))", ""],
        ["best possible", "additive", number(result.minimax), minimax_formula, ""],
    ]
    return [setting, Grid(header, rows, "<<><>"), _ORDERS]


@as_page.register
def _design_page(result: Design) -> list[Block]:
    features = listing(result.features, _LISTED_FEATURES)
    title = f"k-d tree on n = {result.n:,}; features: {features}."
    root = result.cells[0]
    definitions = (
        f"{_DEFINITIONS} Valid: every cell's count is at least {root.min_count:,}. "
        f"Balanced: every share is within a factor {root.balance:g} of an equal one."
    )
    return [title, _depths_table(result), *_guarantee(result), definitions]


@as_text.register
def _design_repr(result: Design) -> str:
    parts = [
        f"n = {result.n:,}",
        f"q = {len(result.features):,}",
        f"depths 0 to {len(result.cells) - 1}",
    ]
    if result.depth is not None:
        parts.append(f"risk at most {number(result.risk_bound, 'upper')} at depth {result.depth}")
    return f"Design({', '.join(parts)})"


@as_page.register
def _cells_page(cells: Cells) -> list[Block]:
    title = repr(cells)
    if len(cells.leaf) > _NOTEBOOK_ROWS:
        title += f"; the first {_NOTEBOOK_ROWS} are shown"
    return [title, cells_table(cells, _NOTEBOOK_ROWS)]


def cells_table(cells: Cells, most: int | None = None) -> Grid:
    """A table with a row for each cell that holds a point, or for the first `most` of them."""
    rows = []
    for cell in cells.each_cell(most):
        row = [
            str(cell["leaf"]),
            f"{cell['count']:,}",
            number(cell["share"]),
            number(cell["diameter"]),
            _yes_or_no(cell["valid"]),
            _yes_or_no(cell["balanced"]),
        ]
        rows.append(row)
    return Grid(["cell", "points", "share", "diameter", "valid", "balanced"], rows, ">>>>>>")


def _depths_table(result: Design) -> Grid:
    """A table with a row for each depth of the k-d tree."""
    rows = []
    for depth, cells in enumerate(result.cells):
        row = {
            "depth": str(depth),
            "cells": f"{cells.n_leaves:,}",
            "points per cell": _range_text(cells.counts.min(), cells.counts.max()),
            "valid": _yes_or_no(cells.valid),
            "balanced": _yes_or_no(cells.balanced),
            "diameter": number(cells.diameter),
            "widest": number(cells.largest_diameter),
            "regularity": number(cells.regularity),
        }
        if result.risk_bounds:
            row["risk bound"] = number(result.risk_bounds[depth], "upper")
        rows.append(row)
    header = list(rows[0])
    return Grid(header, [list(row.values()) for row in rows], ">" * len(header))


def _guarantee(result: Design) -> list[str]:
    """The paragraphs that give the best risk bound and what it assumes, if there is one."""
    if result.depth is None:
        return []
    bounds = (
        f"Best depth: {result.depth}. Leaf averaging there has in-sample risk at most "
        f"{number(result.risk_bound, 'upper')}. The sharp form of the bound, with a quarter of the "
        f"bias term, gives {number(result.sharp_risk_bound, 'upper')} at depth "
        f"{result.sharp_depth}."
    )
    assumptions = (
        f"Both assume that |f(x) - f(x')| <= {result.lipschitz:g}*|x - x'|^{result.smoothness:g}, "
        "that f depends only on these features, that none of them was made from or picked by y, "
        f"and uncorrelated noise of variance at most {result.sigma2:g}. They say nothing about new "
        "points."
    )
    return [bounds, assumptions]


def _range_text(fewest: int, most: int) -> str:
    return f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"


def _yes_or_no(value: bool) -> str:
    return "yes" if value else "no"
