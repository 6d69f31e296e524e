"""The command `simulate`, which measures real learners on a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from rdbounds._core import json_text, printable
from rdbounds.cli import model_options
from rdbounds.cli.model_options import BETA_KEYS
from rdbounds.cli.options import (
    COUNT,
    FILE,
    NUMBERS,
    SIZES,
    ListCommand,
    check_outputs,
    refuse,
    warn_in_one_line,
)
from rdbounds.cli.pictures import write_plot
from rdbounds.models import FullModel
from rdbounds.report.figure import ignore_backend, save
from rdbounds.report.simulation import figure_text, simulation_csv, simulation_text
from rdbounds.report.simulation_plot import draw_paper_figure
from rdbounds.simulation.figures import PaperFigure, paper_figure
from rdbounds.simulation.registry import DEFAULT, LEARNERS
from rdbounds.simulation.results import Simulation
from rdbounds.simulation.simulate import simulate

#: The exit status by which a shell knows that Ctrl-C ended a command.
INTERRUPTED = 130
_LEARNERS_HELP = (
    f"Any of {', '.join(LEARNERS)}, joined by commas.  "
    f"[default: the first {len(DEFAULT)}; with --figure, honest_cart, cart and forest]"
)
#: The options that describe a model, in place of --model.
_MODEL_KEYS = (*BETA_KEYS, "pi", "marginal", "correlation", "product")


@click.command(
    "simulate", cls=ListCommand, short_help="Measure real learners on a model, beside the bracket."
)
@model_options.model_option
@model_options.beta_options
@click.option(
    "--pi",
    type=NUMBERS,
    help="Use 0/1 features with this P(feature = 1), in place of continuous ones.",
)
@model_options.marginal_option
@model_options.joint_options
@click.option(
    "--figure",
    type=click.IntRange(1, 3),
    help="In place of a model, redraw this figure of Tan, Agarwal and Yu.",
)
@click.option("--quick", is_flag=True, help="With --figure: use only three sizes and three runs.")
@click.option(
    "--n",
    type=SIZES,
    help="Sample sizes: 1000, a list such as 100,1e4, or a log-spaced range such as 100:1e4:5.",
)
@model_options.sigma2_option
@click.option("--learners", metavar="NAMES", help=_LEARNERS_HELP)
@click.option("--runs", type=COUNT, help="Runs at each size.  [default: 25]")
@click.option("--test-size", type=COUNT, help="Noise-free test points in each run.  [default: 500]")
@click.option(
    "--prune", is_flag=True, help="Prune honest CART and CART by cross-validated cost-complexity."
)
@click.option(
    "--seed", type=int, default=0, show_default=True, help="Seed of the data and the learners."
)
@click.option("--jobs", type=int, help="Worker processes; -1 for one per core.  [default: 1]")
@click.option("--no-bracket", is_flag=True, help="Measure the learners only.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--csv", "as_csv", is_flag=True, help="Print CSV, with one row for each n and quantity."
)
@click.option("--plot", type=FILE, help="Draw risk against n in a PNG, SVG or PDF file.")
def simulate_command(as_json: bool, as_csv: bool, plot: Path | None, **given: Any) -> None:
    """Train learners on samples from a model, and show their risk beside the best honest tree's.

    Ctrl-C stops the runs and reports those that have finished.

    \b
    Examples:
      rdbounds simulate --beta 1,0.5,0.25 --sigma2 0.1 --n 100,1000
      rdbounds simulate --model examples/model.toml --n 100:1e4 --runs 5 --jobs -1
      rdbounds simulate --model friedman1 --n 1000 --learners cart,forest
      rdbounds simulate --figure 1 --quick --plot figure1.png
    """
    # This matters even without a plot, as stochtree imports matplotlib too.
    ignore_backend()
    check_outputs({**given, "plot": plot, "as_json": as_json, "as_csv": as_csv})
    # `refuse` takes None to mean that an option was not given.
    given["product"] = given["product"] or None

    result: Simulation | PaperFigure
    if given["figure"] is None:
        result = _simulate_model(given)
        simulations = [result]
    else:
        result = _simulate_figure(given)
        simulations = [panel.simulation for panel in result.panels]

    _print_warnings(simulations)
    click.echo(_output(result, as_json, as_csv))
    if plot:
        _write_picture(result, plot)
    if any(simulation.interrupted for simulation in simulations):
        raise SystemExit(INTERRUPTED)


def _simulate_model(given: dict[str, Any]) -> Simulation:
    if given["quick"]:
        raise click.UsageError("--quick goes with --figure; for a model of your own, lower --runs")
    model = _model(given)
    if given["n"] is None:
        raise click.UsageError("give --n, the sample size")
    return simulate(model, n=given["n"], sigma2=given["sigma2"], **_run_settings(given))


def _simulate_figure(given: dict[str, Any]) -> PaperFigure:
    fixed_by_the_paper = ("model", *_MODEL_KEYS, "n", "sigma2", "test_size")
    refuse(given, fixed_by_the_paper, "cannot go with --figure")
    return paper_figure(given["figure"], quick=given["quick"], **_run_settings(given))


def _run_settings(given: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments that say how to run the learners, less those left at their defaults."""
    settings: dict[str, Any] = {"bracket": not given["no_bracket"], "progress": True}
    for key in ("runs", "test_size", "prune", "seed", "jobs"):
        if given[key] is not None:
            settings[key] = given[key]
    if given["learners"] is not None:
        names = given["learners"].lower().replace("-", "_")
        settings["learners"] = names.replace(",", " ").split()
    return settings


def _model(given: dict[str, Any]) -> FullModel:
    """The model that --model names, or that the options for coefficients and features describe."""
    if given["model"] is not None:
        refuse(given, _MODEL_KEYS, "cannot go with --model")
        return model_options.named_model(given["model"])
    if all(given[key] is None for key in BETA_KEYS):
        raise click.UsageError(
            "give --figure, --model, or coefficients with --beta, --beta-file or --profile"
        )
    beta = model_options.coefficients(given)
    if given["pi"] is None:
        return model_options.linear_model(beta, given["marginal"], given)
    refuse(given, ("marginal",), "cannot go with --pi")
    return model_options.boolean_model(beta, given["pi"], given)


def _print_warnings(simulations: Sequence[Simulation]) -> None:
    """Print each distinct warning once, on standard error."""
    warnings = [warning for simulation in simulations for warning in simulation.warnings]
    for warning in dict.fromkeys(warnings):
        warn_in_one_line(warning)


def _output(result: Simulation | PaperFigure, as_json: bool, as_csv: bool) -> str:
    if as_json:
        return json_text(result.to_dict())
    if as_csv:
        return simulation_csv(result.to_dict())
    if isinstance(result, PaperFigure):
        return figure_text(result)
    return simulation_text(result, warnings=False)


def _write_picture(result: Simulation | PaperFigure, path: Path) -> None:
    if isinstance(result, Simulation):
        write_plot(path, result.plot)
    else:
        save(draw_paper_figure(result), path)
        click.echo(printable(f"Wrote {path}"), err=True)
