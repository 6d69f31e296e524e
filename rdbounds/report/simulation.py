"""Simulations as printed tables and as CSV."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from rdbounds._core import (
    WIDTH,
    Block,
    Grid,
    Verbatim,
    as_page,
    as_text,
    number,
    page_text,
    paragraph,
)
from rdbounds.models import Structure
from rdbounds.report.analysis_csv import end_rows, quantities_csv
from rdbounds.report.display import correlations, rigour
from rdbounds.report.published_text import THEOREMS
from rdbounds.simulation.figures import SPARSITIES, TITLES, Panel, PaperFigure
from rdbounds.simulation.registry import LEARNERS
from rdbounds.simulation.results import ANY_HONEST, BRACKET, LEAVES, RISK, Measurement, Simulation

_PUBLISHED = "The paper's own lower bounds are for its rule that an empty leaf predicts zero."
_SLOPE = "A slope is that of log risk against log n."
_DIGITS = 3
_COLUMN_GAP = 2


class LeafGroup(NamedTuple):
    """Learners that grew equally many leaves, with their mean leaves and floor at each size."""

    names: list[str]
    leaves: tuple[float | None, ...]
    floors: tuple[float | None, ...]

    @property
    def labels(self) -> str:
        return ", ".join(label(name) for name in self.names)


def label(name: str) -> str:
    """A learner's name as tables and plots show it."""
    return LEARNERS[name].label if name in LEARNERS else name


def panel_title(figure: PaperFigure, panel: Panel) -> str:
    letter = "AB"[SPARSITIES.index(panel.s)]
    return f"Figure {figure.number}{letter}: {TITLES[figure.number]}, s = {panel.s}"


def leaf_groups(result: Simulation) -> list[LeafGroup]:
    """The learners that have a floor for their leaves, grouped where their figures are the same."""
    groups: dict[object, LeafGroup] = {}
    for name, row in result.measurements.items():
        leaves = tuple(point.leaves for point in row)
        floors = tuple(point.leaf_floor for point in row)
        if any(floor is not None for floor in floors):
            group = groups.setdefault((leaves, floors), LeafGroup([], leaves, floors))
            group.names.append(name)
    return list(groups.values())


@as_text.register
def simulation_text(result: Simulation, *, warnings: bool = True) -> str:
    """A simulation as a page of text, which ends with its warnings unless told otherwise."""
    page = _page(result)
    if warnings:
        page += [Verbatim(paragraph(warning, "Warning: ")) for warning in result.warnings]
    return page_text(page)


def figure_text(figure: PaperFigure) -> str:
    """One of the paper's figures as a table for each panel, and one explanation for both."""
    page: list[Block] = []
    for panel in figure.panels:
        body = page_text(_body(panel.simulation, panel))
        page.append(Verbatim(f"{panel_title(figure, panel)}\n{body}"))
    page.append([*_explanation(figure.panels[0].simulation), _PUBLISHED])
    return page_text(page)


def simulation_csv(document: dict[str, Any]) -> str:
    """The JSON form of a simulation or a figure as CSV, with a row for each n and quantity.

    A figure's rows start with their panel's s.
    """
    is_figure = "panels" in document
    rows = []
    for panel in document["panels"] if is_figure else [document]:
        for result in panel["results"]:
            for quantity in _quantities(result):
                rows.append({**result, "s": panel.get("s"), **quantity})
    return quantities_csv(("standard_error", "runs"), rows, first=["s"] if is_figure else [])


@as_page.register
def _page(result: Simulation) -> list[Block]:
    return [*_body(result), _explanation(result)]


def _body(result: Simulation, panel: Panel | None = None) -> list[Block]:
    """The heading, the tables and the brackets' notes."""
    notes = dict.fromkeys(note for bracket in result.brackets for note in bracket.notes)
    return [
        _heading(result),
        *_tables_that_fit(_columns(result, panel), len(result.n)),
        *(Verbatim(paragraph(note, "Note: ")) for note in notes),
    ]


def _heading(result: Simulation) -> str:
    """Two sentences that describe the model and the runs."""
    model = result.model
    features = f"d = {model.d:,}"
    if model.structure is Structure.COPULA:
        features += f", {correlations(model)}"
    runs = "1 run" if result.runs == 1 else f"{result.runs:,} runs"
    if result.interrupted:
        runs = f"up to {runs}"
    pruning = ", with pruning" if result.prune else ""
    return (
        f"{model.kind.capitalize()} model with {features}, Var f = {number(model.variance)} "
        f"and noise variance {number(result.sigma2)}. Mean risk ± standard error over {runs} "
        f"of {result.test_size:,} test points{pruning}, seed {result.seed}."
    )


def _explanation(result: Simulation) -> list[str]:
    """What each kind of row means, for the kinds that the table has."""
    lines = [f"{RISK} {_SLOPE}" if len(result.n) > 1 else RISK]
    if result.brackets:
        lines.append(f"{BRACKET} {rigour(result.brackets[0])}")
    if any(value is not None for value in result.honest_floors):
        lines.append(ANY_HONEST)
    if leaf_groups(result):
        lines.append(LEAVES)
    return lines


def _columns(result: Simulation, panel: Panel | None) -> list[list[str]]:
    """The table as columns, each under its heading: the rows' names, each n, and the slopes.

    The learners' rows come first, then a blank row, and then the bounds.
    """
    rows = [["", *(f"n = {n:,}" for n in result.n)]]
    for name, measurements in result.measurements.items():
        rows.append([label(name), *map(_risk_text, measurements)])
    bound_rows = list(_bound_rows(result, panel))
    if bound_rows:
        rows.append([""] * len(rows[0]))
        rows += bound_rows
    columns = [list(column) for column in zip(*rows, strict=True)]

    slopes_by_heading: dict[str, Mapping[str, float | None]] = {"slope": result.slopes}
    if panel:
        slopes_by_heading["authors'"] = panel.authors_slopes
    for heading, slopes in slopes_by_heading.items():
        cells = [_slope_text(slopes.get(name)) for name in result.measurements]
        if any(cells):
            blanks = [""] * (len(rows) - 1 - len(cells))
            columns.append([heading, *cells, *blanks])
    return columns


def _bound_rows(result: Simulation, panel: Panel | None) -> Iterator[list[str]]:
    """A row for each bound, and for the leaves that each learner's own floor is about."""
    if result.brackets:
        yield _row("best honest tree: attained", (b.upper for b in result.brackets), "upper")
        yield _row("best honest tree: floor", (b.lower for b in result.brackets), "lower")
    if any(value is not None for value in result.honest_floors):
        yield _row("any honest tree: floor", result.honest_floors, "lower")
    if panel:
        for theorem, values in panel.published.items():
            yield _row(THEOREMS[theorem], values, "lower")
    for group in leaf_groups(result):
        yield _row(f"{group.labels}: leaves", group.leaves, None)
        yield _row(f"{group.labels}: floor", group.floors, "lower")


def _row(name: str, values: Iterable[float | None], side: str | None) -> list[str]:
    return [name, *(number(value, side, _DIGITS) for value in values)]


def _risk_text(point: Measurement) -> str:
    risk = number(point.risk, digits=_DIGITS)
    if point.standard_error is None:
        return risk
    return f"{risk} ± {number(point.standard_error, digits=2)}"


def _slope_text(slope: float | None) -> str:
    return "" if slope is None else f"{slope:z.2f}"


def _tables_that_fit(columns: list[list[str]], n_sizes: int) -> Iterator[Grid]:
    """Deal the columns into as few tables as fit the page. Each table repeats the rows' names."""
    names = columns[0]
    table = [names, columns[1]]
    for column in columns[2 : 1 + n_sizes]:
        width = sum(max(map(len, cells)) + _COLUMN_GAP for cells in [*table, column])
        if width > WIDTH:
            yield _grid(table)
            table = [names]
        table.append(column)
    # The slopes stay with the last n.
    yield _grid(table + columns[1 + n_sizes :])


def _grid(columns: list[list[str]]) -> Grid:
    """A table from columns that each start with their heading. Only the first is aligned left."""
    header, *rows = zip(*columns, strict=True)
    return Grid(header, rows, "<" + ">" * (len(columns) - 1))


def _quantities(result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The CSV's fields for each quantity in the JSON form of the results at one n."""
    for name, point in result["learners"].items():
        yield {**point, "quantity": name, "side": "measured", "value": point["risk"]}
        if point.get("leaf_floor") is not None:
            yield {"quantity": f"{name}_leaves", "side": "measured", "value": point["leaves"]}
            yield {"quantity": f"{name}_leaf_floor", "side": "lower", "value": point["leaf_floor"]}
    if result.get("honest_floor") is not None:
        yield {"quantity": "honest_floor", "side": "lower", "value": result["honest_floor"]}
    for rule, bracket in result["brackets"].items():
        yield from end_rows(f"bracket_{rule}", bracket)
    for theorem, bound in result.get("bounds", {}).items():
        yield {"quantity": theorem, **bound}
