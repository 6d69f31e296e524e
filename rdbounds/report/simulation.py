"""Simulations as tables and CSV."""

from collections.abc import Iterator, Mapping
from typing import Any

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
from rdbounds.report.analysis_text import THEOREMS
from rdbounds.report.display import correlations, rigour
from rdbounds.simulation.figures import SPARSITIES, TITLES, Panel, PaperFigure
from rdbounds.simulation.registry import LEARNERS
from rdbounds.simulation.results import ANY_HONEST, BRACKET, LEAVES, RISK, Measurement, Simulation

_PUBLISHED = "The paper's own lower bounds are for its rule that an empty leaf predicts zero."


def label(name: str) -> str:
    return LEARNERS[name].label if name in LEARNERS else name


def panel_title(figure: PaperFigure, panel: Panel) -> str:
    return f"Figure {figure.number}{'AB'[SPARSITIES.index(panel.s)]}: {TITLES[figure.number]}, s = {panel.s}"


def _heading(result: Simulation) -> str:
    model = result.model
    joined = f"{correlations(model)}, " if model.structure is Structure.COPULA else ""
    return (
        f"{model.kind.capitalize()} model with d = {model.d:,}, {joined}Var f = {number(model.variance)} "
        f"and noise variance {number(result.sigma2)}. Mean risk ± standard error over {'up to ' * result.interrupted}"
        f"{result.runs:,} run{'s' * (result.runs > 1)} of {result.test_size:,} test points"
        f"{', with pruning' * result.prune}, seed {result.seed}."
    )


def by_leaves(result: Simulation) -> dict[tuple[tuple[float | None, float | None], ...], list[str]]:
    """The learners that have a floor for their leaves, under their mean leaves and that floor at each n."""
    groups: dict[Any, list[str]] = {}
    for name, row in result.measurements.items():
        if any(point.leaf_floor is not None for point in row):
            groups.setdefault(tuple((point.leaves, point.leaf_floor) for point in row), []).append(
                name
            )
    return groups


def _cell(point: Measurement) -> str:
    error = "" if point.standard_error is None else f" ± {number(point.standard_error, digits=2)}"
    return number(point.risk, digits=3) + error


def _bounds(result: Simulation, panel: Panel | None) -> Iterator[tuple[str, list[str]]]:
    if result.brackets:
        yield (
            "best honest tree: attained",
            [number(found.upper, "upper", 3) for found in result.brackets],
        )
        yield (
            "best honest tree: floor",
            [number(found.lower, "lower", 3) for found in result.brackets],
        )
    if any(value is not None for value in result.honest_floors):
        yield (
            "any honest tree: floor",
            [number(value, "lower", 3) for value in result.honest_floors],
        )
    for key, values in panel.published.items() if panel else ():
        yield THEOREMS[key], [number(value, "lower", 3) for value in values]
    for points, names in by_leaves(result).items():
        who = ", ".join(map(label, names))
        yield f"{who}: leaves", [number(leaves, digits=3) for leaves, _ in points]
        yield f"{who}: floor", [number(floor, "lower", 3) for _, floor in points]


def _grid(result: Simulation, panel: Panel | None = None) -> tuple[list[str], list[list[str]]]:
    """A row for each learner and each bound; a column for each n, then the slopes."""
    header = ["", *(f"n = {n:,}" for n in result.n)]
    rows = [[label(name), *map(_cell, row)] for name, row in result.measurements.items()]
    slopes: dict[str, Mapping[str, Any]] = {
        "slope": result.slopes,
        "authors'": panel.authors_slopes if panel else {},
    }
    for title, given in slopes.items():
        cells = [
            "" if given.get(name) is None else f"{given[name]:z.2f}" for name in result.measurements
        ]
        if any(cells):
            header.append(title)
            rows = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
    if bounds := [[title, *cells] for title, cells in _bounds(result, panel)]:
        rows += [row + [""] * (len(header) - len(row)) for row in ([], *bounds)]
    return header, rows


def _tables(header: list[str], rows: list[list[str]]) -> Iterator[Grid]:
    """The grid in as few tables as fit the page, each with the first column."""
    widths = [max(map(len, column)) + 2 for column in zip(header, *rows, strict=True)]
    start = 1
    while start < len(header):
        end = start + 1
        # The slopes stay with the last n.
        while end < len(header) and (
            widths[0] + sum(widths[start : end + 1]) <= WIDTH or header[end][:3] != "n ="
        ):
            end += 1
        top, *body = ([row[0], *row[start:end]] for row in (header, *rows))
        yield Grid(top, body, "<" + ">" * (end - start))
        start = end


def _body(result: Simulation, panel: Panel | None = None) -> list[Block]:
    notes = dict.fromkeys(
        Verbatim(paragraph(note, "Note: ")) for found in result.brackets for note in found.notes
    )
    return [_heading(result), *_tables(*_grid(result, panel)), *notes]


def _legend(result: Simulation) -> list[str]:
    """What the rows mean, for those that are shown."""
    lines = [RISK + " A slope is that of log risk against log n." * (len(result.n) > 1)]
    if result.brackets:
        lines.append(f"{BRACKET} {rigour(result.brackets[0])}")
    if any(value is not None for value in result.honest_floors):
        lines.append(ANY_HONEST)
    return lines + [LEAVES] * bool(by_leaves(result))


@as_text.register
def simulation_text(result: Simulation, *, warnings: bool = True) -> str:
    doubts = [Verbatim(paragraph(warning, "Warning: ")) for warning in result.warnings if warnings]
    return page_text([*_page(result), *doubts])


def figure_text(figure: PaperFigure) -> str:
    panels = [
        f"{panel_title(figure, panel)}\n{page_text(_body(panel.simulation, panel))}"
        for panel in figure.panels
    ]
    return page_text([*map(Verbatim, panels), [*_legend(figure.panels[0].simulation), _PUBLISHED]])


@as_page.register
def _page(result: Simulation) -> list[Block]:
    return [*_body(result), _legend(result)]


def simulation_csv(document: dict[str, Any]) -> str:
    """One row for each n and quantity. A figure's rows start with their panel's s."""
    results = (
        {**at, "s": panel.get("s")}
        for panel in document.get("panels", [document])
        for at in panel["results"]
    )
    rows = (at | row for at in results for row in _quantities(at))
    return quantities_csv(("standard_error", "runs"), rows, first=["s"] * ("panels" in document))


def _quantities(at: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for name, point in at["learners"].items():
        yield {**point, "quantity": name, "side": "measured", "value": point["risk"]}
        if point.get("leaf_floor") is not None:
            yield {"quantity": f"{name}_leaves", "side": "measured", "value": point["leaves"]}
            yield {"quantity": f"{name}_leaf_floor", "side": "lower", "value": point["leaf_floor"]}
    if at.get("honest_floor") is not None:
        yield {"quantity": "honest_floor", "side": "lower", "value": at["honest_floor"]}
    for rule, found in at["brackets"].items():
        yield from end_rows(f"bracket_{rule}", found)
    for key, bound in at.get("bounds", {}).items():
        yield {"quantity": key, **bound}
