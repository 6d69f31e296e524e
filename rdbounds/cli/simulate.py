"""`rdbounds simulate`."""

from pathlib import Path
from typing import Any

import click

from rdbounds._core import json_text, printable
from rdbounds.cli import model_options
from rdbounds.cli.model_options import BETA_KEYS
from rdbounds.cli.options import COUNT, FILE, NUMBERS, SIZES, ListCommand, check_outputs, refuse
from rdbounds.models import FullModel, load_model
from rdbounds.report.error_plots import picture
from rdbounds.report.figure import ignore_backend, save
from rdbounds.report.simulation import figure_text, simulation_csv, simulation_text
from rdbounds.simulation.figures import PaperFigure, paper_figure
from rdbounds.simulation.registry import DEFAULT, LEARNERS
from rdbounds.simulation.results import Simulation
from rdbounds.simulation.simulate import simulate

INTERRUPTED = 130
_LEARNERS = f"Any of {', '.join(LEARNERS)}, joined by commas.  [default: the first {len(DEFAULT)}; with --figure, 3]"
_FEATURE_KEYS = (*BETA_KEYS, "pi", "marginal", "correlation", "product")


@click.command(
    "simulate", cls=ListCommand, short_help="Measure real learners on a model, beside the bracket."
)
@click.option("--model", type=FILE, help="A TOML model file.")
@model_options.beta_options
@click.option("--pi", type=NUMBERS, help="Make the features 0/1, with this P(feature = 1).")
@model_options.marginal_option
@model_options.joint_options
@click.option(
    "--figure", type=click.IntRange(1, 3), help="Or redraw a figure of Tan, Agarwal and Yu."
)
@click.option("--quick", is_flag=True, help="With --figure: three sizes and three runs.")
@click.option(
    "--n", type=SIZES, help="Sample sizes: 1000, 100,1000, or a log-spaced range 100:1e4:5."
)
@model_options.sigma2_option
@click.option("--learners", metavar="NAMES", help=_LEARNERS)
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
      rdbounds simulate --figure 1 --quick --plot figure1.png
    """
    ignore_backend()  # stochtree imports matplotlib too
    check_outputs({**given, "plot": plot, "as_json": as_json, "as_csv": as_csv})
    result = _result(given)
    parts = (
        [panel.simulation for panel in result.panels]
        if isinstance(result, PaperFigure)
        else [result]
    )
    for warning in dict.fromkeys(warning for part in parts for warning in part.warnings):
        click.echo(f"Warning: {printable(warning)}", err=True)
    if as_json or as_csv:
        click.echo((json_text if as_json else simulation_csv)(result.to_dict()))
    else:
        click.echo(
            figure_text(result)
            if isinstance(result, PaperFigure)
            else simulation_text(result, warnings=False)
        )
    if plot:
        save(picture(result), plot)
    if any(part.interrupted for part in parts):
        raise SystemExit(INTERRUPTED)


def _result(given: dict[str, Any]) -> Simulation | PaperFigure:
    given["product"] = given["product"] or None
    if given["learners"] is not None:
        given["learners"] = given["learners"].lower().replace("-", "_").replace(",", " ").split()
    keys = ("learners", "runs", "test_size", "prune", "seed", "jobs")
    settings = {key: given[key] for key in keys if given[key] is not None}
    settings |= {"bracket": not given["no_bracket"], "progress": True}
    if given["figure"] is not None:
        refuse(
            given, ("model", *_FEATURE_KEYS, "n", "sigma2", "test_size"), "cannot go with --figure"
        )
        return paper_figure(given["figure"], quick=given["quick"], **settings)
    if given["quick"]:
        raise click.UsageError("--quick goes with --figure; for a model of your own, lower --runs")
    model = _model(given)
    if given["n"] is None:
        raise click.UsageError("give --n, the sample size")
    return simulate(model, n=given["n"], sigma2=given["sigma2"], **settings)


def _model(given: dict[str, Any]) -> FullModel:
    if given["model"] is not None:
        refuse(given, _FEATURE_KEYS, "cannot go with --model")
        return load_model(given["model"])
    if all(given[key] is None for key in BETA_KEYS):
        raise click.UsageError(
            "give --figure, --model, or coefficients with --beta, --beta-file or --profile"
        )
    beta = model_options.coefficients(given)
    if given["pi"] is None:
        return model_options.linear_model(beta, given["marginal"], given)
    refuse(given, ("marginal",), "cannot go with --pi")
    return model_options.boolean_model(beta, given["pi"], given)
