"""Convergence orders, designs and cells, as pages."""

from rdbounds._core import Block, Grid, as_page, as_text, listing, number
from rdbounds.smooth.cell_geometry import Cells
from rdbounds.smooth.convergence import Convergence
from rdbounds.smooth.design import Design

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


@as_page.register
def _orders(result: Convergence) -> list[Block]:
    features = f"q = {result.active:,} of d = {result.d:,} features"
    setting = (
        f"n = {result.n:,}; f depends on {features} and has smoothness s = {result.smoothness:g}."
    )
    rows = [
        ["one tree", "any", number(result.tree), "n^(-2a/(2a+q))", number(result.leaves)],
        ["sum of trees", "additive", number(result.additive_forest), "q*n^(-2a/(2a+1))", ""],
        [
            "best possible",
            "additive",
            number(result.minimax),
            "max(q*n^(-2s/(2s+1)), q*log(d/q)/n)",
            "",
        ],
    ]
    return [
        setting,
        Grid(["estimator", "f", "squared error", "formula", "leaves"], rows, "<<><>"),
        ORDERS,
    ]


def _yes(value: bool) -> str:
    return "yes" if value else "no"


def _depths(result: Design) -> Grid:
    header = [
        "depth",
        "cells",
        "points per cell",
        "valid",
        "balanced",
        "diameter",
        "widest",
        "regularity",
    ]
    rows = []
    for depth, cells in enumerate(result.cells):
        entry = cells.summary()
        points = " to ".join(
            f"{count:,}" for count in sorted({entry["smallest"], entry["largest"]})
        )
        figures = [number(entry[key]) for key in ("diameter", "largest_diameter", "regularity")]
        rows.append(
            [
                str(depth),
                f"{cells.n_leaves:,}",
                points,
                _yes(cells.valid),
                _yes(cells.balanced),
                *figures,
            ]
        )
    if result.risk_bounds:
        header.append("risk bound")
        for row, bound in zip(rows, result.risk_bounds, strict=True):
            row.append(number(bound, "upper"))
    return Grid(header, rows, ">" * len(header))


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


@as_page.register
def _design(result: Design) -> list[Block]:
    title = f"k-d tree on n = {result.n:,}; features: {listing(result.features, 20)}."
    rules = f"Valid: every cell's count is at least {result.cells[0].min_count:,}. "
    rules += (
        f"Balanced: every share is within a factor {result.cells[0].balance:g} of an equal one."
    )
    return [title, _depths(result), *_guarantee(result), f"{DEFINITIONS} {rules}"]


@as_text.register
def design_repr(result: Design) -> str:
    bound = f", risk at most {number(result.risk_bound, 'upper')} at depth {result.depth}"
    best = "" if result.depth is None else bound
    return f"Design(n = {result.n:,}, q = {len(result.features):,}, depths 0 to {len(result.cells) - 1}{best})"


def cells_table(cells: Cells, most: int | None = None) -> Grid:
    columns = (
        cells.leaf,
        cells.counts,
        cells.shares,
        cells.diameters,
        cells.valid_cells,
        cells.balanced_cells,
    )
    rows = [
        [str(leaf), f"{count:,}", number(share), number(diameter), _yes(valid), _yes(balanced)]
        for leaf, count, share, diameter, valid, balanced in zip(
            *(column[:most] for column in columns), strict=True
        )
    ]
    return Grid(["cell", "points", "share", "diameter", "valid", "balanced"], rows, ">>>>>>")


@as_page.register
def _cells(cells: Cells) -> list[Block]:
    cut = f"; the first {NOTEBOOK_ROWS} are shown" if len(cells.leaf) > NOTEBOOK_ROWS else ""
    return [f"{cells!r}{cut}", cells_table(cells, NOTEBOOK_ROWS)]
