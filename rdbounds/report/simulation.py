"""Simulations as tables and CSV."""

from collections.abc import Iterator, Mapping
from typing import Any

from rdbounds._core.results import as_html, as_text
from rdbounds.report.analysis_text import THEOREMS
from rdbounds.report.formats import csv_text, html_paragraphs, html_table
from rdbounds.report.text import correlations, number, paragraph, table
from rdbounds.simulation.figures import SPARSITIES, TITLES, Panel, PaperFigure
from rdbounds.simulation.registry import LEARNERS
from rdbounds.simulation.simulate import SCOPE, Measurement, Simulation

_COLUMNS = ("n", "sigma2", "quantity", "side", "value", "standard_error", "runs")
_PUBLISHED = "The paper's own lower bounds are for its rule that an empty leaf predicts zero."


def label(name: str) -> str:
    return LEARNERS[name].label if name in LEARNERS else name


def panel_title(figure: PaperFigure, panel: Panel) -> str:
    return f"Figure {figure.number}{'AB'[SPARSITIES.index(panel.s)]}: {TITLES[figure.number]}, s = {panel.s}"


def _heading(result: Simulation) -> str:
    joined = "" if result.model.correlation is None else f"{correlations(result.model)}, "
    return (
        f"{result.model.kind.capitalize()} model with d = {result.model.d:,}, {joined}Var f = {number(result.model.variance)} "
        f"and noise variance {number(result.sigma2)}. Mean risk ± standard error over {'up to ' * result.interrupted}"
        f"{result.runs:,} run{'s' * (result.runs > 1)} of {result.test_size:,} test points"
        f"{', with pruning' * result.prune}, seed {result.seed}."
    )


def _cell(point: Measurement) -> str:
    error = "" if point.standard_error is None else f" ± {number(point.standard_error, digits=2)}"
    return number(point.risk, digits=3) + error


def _grid(result: Simulation, panel: Panel | None = None) -> tuple[list[str], list[list[str]]]:
    """A row for each n, then the slopes."""
    bounds = {}
    if result.brackets:
        bounds["floor"] = [number(found.lower, "lower", 3) for found in result.brackets]
        bounds["attained"] = [number(found.upper, "upper", 3) for found in result.brackets]
    for key, values in panel.published.items() if panel else ():
        bounds[THEOREMS[key]] = [number(value, "lower", 3) for value in values]
    columns = [*([_cell(point) for point in row] for row in result.measurements.values()), *bounds.values()]
    rows = [[f"{n:,}", *cells] for n, *cells in zip(result.n, *columns, strict=True)]
    slopes: dict[str, Mapping[str, Any]] = {"slope": result.slopes, "authors'": panel.authors_slopes if panel else {}}
    for title, given in slopes.items():
        cells = ["" if given.get(name) is None else f"{given[name]:z.2f}" for name in result.measurements]
        if any(cells):
            rows.append([title, *cells, *[""] * len(bounds)])
    return ["n", *map(label, result.measurements), *bounds], rows


def _body(result: Simulation, panel: Panel | None = None) -> str:
    header, rows = _grid(result, panel)
    notes = dict.fromkeys(paragraph(note, "Note: ") for found in result.brackets for note in found.notes)
    return "\n\n".join([paragraph(_heading(result)), table(header, rows, ">" * len(header)), *notes])


def _legend(result: Simulation) -> str:
    sides = " The best honest tree's risk lies between floor and attained." * bool(result.brackets)
    numerical = " Both rest on quadrature." * any(found.numerical for found in result.brackets)
    return SCOPE + sides + numerical + " A slope is that of log risk against log n." * (len(result.n) > 1)


@as_text.register
def simulation_text(result: Simulation, *, warnings: bool = True) -> str:
    doubts = [paragraph(warning, "Warning: ") for warning in result.warnings if warnings]
    return "\n\n".join([_body(result), paragraph(_legend(result)), *doubts])


def figure_text(figure: PaperFigure) -> str:
    panels = [f"{panel_title(figure, panel)}\n{_body(panel.simulation, panel)}" for panel in figure.panels]
    return "\n\n".join([*panels, paragraph(f"{_legend(figure.panels[0].simulation)} {_PUBLISHED}")])


@as_html.register
def simulation_html(result: Simulation) -> str:
    return html_table(*_grid(result), _heading(result)) + html_paragraphs((_legend(result), *result.warnings))


def simulation_csv(document: dict[str, Any]) -> str:
    """One row for each n and quantity. A figure's rows start with their panel's s."""
    if "panels" not in document:
        return csv_text(_COLUMNS, _rows(document))
    return csv_text(
        ("s", *_COLUMNS), ({"s": panel["s"], **row} for panel in document["panels"] for row in _rows(panel))
    )


def _rows(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for at in document["results"]:
        place = {"n": at["n"], "sigma2": at["sigma2"]}
        for name, point in at["learners"].items():
            spread = {key: point[key] for key in ("standard_error", "runs")}
            yield {**place, "quantity": name, "side": "measured", "value": point["risk"], **spread}
        for rule, found in at["brackets"].items():
            for side in ("lower", "upper"):
                yield {**place, "quantity": f"bracket_{rule}_{side}", "side": side, "value": found[side]}
        for key, bound in at.get("bounds", {}).items():
            yield {**place, "quantity": key, **bound}
