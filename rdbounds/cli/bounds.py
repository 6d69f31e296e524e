"""The commands `boolean`, `linear` and `additive`, and `verify` for the certificates that they save."""

from pathlib import Path
from typing import Any

import click

from rdbounds._core import STAMP, InputError, checks, json_text, number, printable
from rdbounds.certificates.verify import verify
from rdbounds.certificates.write import model_entry
from rdbounds.cli import model_options
from rdbounds.cli.model_options import BETA_KEYS, beta_options, coefficients
from rdbounds.cli.options import (
    COUNT,
    FILE,
    NUMBERS,
    SIZES,
    ListCommand,
    check_outputs,
    options,
    real,
    refuse,
)
from rdbounds.models import Model, SlopeModel, load_model
from rdbounds.oracle.analysis import Analysis, analyze, widened
from rdbounds.plotting import plot_risk
from rdbounds.published.bounds import METHODS
from rdbounds.report import figure
from rdbounds.report.analysis_csv import analysis_csv
from rdbounds.report.analysis_text import analysis_text
from rdbounds.risk import RULES

_BRACKET_KEYS = (
    "target_risk",
    "empty_leaf",
    "min_leaf",
    "leaves",
    "tree_out",
    "rules",
    "certificate",
)
_TARGET = "Find the n for this excess risk (test MSE less the noise variance), or for a share of Var f such as 10%."
_MIN_LEAF = "Honest leaves must expect M samples; 0 allows every honest tree.  [default: 1]"
_EMPTY_LEAF = "What a leaf without samples predicts.  [default: show ancestor and zero]"
_METHOD = "Solve the published bounds by closed form (kkt), by cvxpy, or by both where that is quick.  [default: auto]"
_shared = options(
    click.option(
        "--n",
        type=SIZES,
        help="Sample sizes: 1000, 1e6, 100,1000, or a log-spaced range 100:1e6:9.",
    ),
    model_options.sigma2_option,
    click.option("--target-risk", metavar="RISK", help=_TARGET),
    click.option(
        "--leaves",
        type=COUNT,
        metavar="K",
        help="Also bound any tree of K leaves, however it is trained.",
    ),
    click.option("--min-leaf", type=float, metavar="M", help=_MIN_LEAF),
    click.option("--empty-leaf", type=click.Choice(RULES, case_sensitive=False), help=_EMPTY_LEAF),
    click.option("--no-bracket", is_flag=True, help="Print the published bounds only."),
    click.option(
        "--method", type=click.Choice(METHODS, case_sensitive=False), default="auto", help=_METHOD
    ),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option(
        "--csv", "as_csv", is_flag=True, help="Print CSV, with one row for each n and quantity."
    ),
    click.option("--plot", type=FILE, help="Draw risk against n in a PNG, SVG or PDF file."),
    click.option("--tree-out", type=FILE, help="Save the attaining tree as JSON."),
    click.option(
        "--rules",
        type=click.IntRange(1, 12),
        metavar="LEVELS",
        help="Print that tree's top levels.",
    ),
    click.option(
        "--certificate",
        type=FILE,
        help="Save a proof of the bracket, which `rdbounds verify` checks.",
    ),
)


@click.command(cls=ListCommand, short_help="A linear model on 0/1 features.")
@beta_options
@click.option(
    "--pi", type=NUMBERS, help="P(feature = 1): one number or one per feature.  [default: 0.5]"
)
@model_options.joint_options
@_shared
def boolean(pi: list[float] | None, **given: Any) -> None:
    """The best tree's risk for f(x) = sum of beta_j x_j on 0/1 features.

    \b
    Example:
      rdbounds boolean --beta 1,0.5,0.25 --n 1000
    """
    _check(given)
    _run(model_options.boolean_model(coefficients(given), pi, given), given)


@click.command(cls=ListCommand, short_help="A linear model on continuous features.")
@beta_options
@model_options.marginal_option
@model_options.joint_options
@_shared
def linear(marginal: str | None, **given: Any) -> None:
    """The best tree's risk for f(x) = sum of beta_j x_j on continuous features.

    \b
    Examples:
      rdbounds linear --profile sparse:10 --d 50 --sigma2 0.01 --n 100:1e6
      rdbounds linear --beta 1 -0.5 --marginal norm --target-risk 5%
    """
    _check(given)
    _run(model_options.linear_model(coefficients(given), marginal, given), given)


@click.command(
    cls=ListCommand, short_help="Any additive model, from a model file or from slope bounds."
)
@click.option("--model", type=FILE, help="A TOML model file.")
@beta_options
@click.option(
    "--q-min", type=float, help="With slopes: the least density on the box.  [default: 1]"
)
@click.option("--volume", type=float, help="With slopes: the volume of the box.  [default: 1]")
@_shared
def additive(q_min: float | None, volume: float | None, **given: Any) -> None:
    """The best tree's risk for an additive model.

    A model file gives the bracket. Coefficients give Theorem C.1 alone: they are then lower bounds on the slopes
    within a box of the unit cube, and the features may be dependent.

    \b
    Examples:
      rdbounds additive --model examples/model.toml --n 1000
      rdbounds additive --beta 1,0.5 --q-min 0.5 --volume 0.8 --n 1000
    """
    _check(given)
    if given["model"] is not None:
        refuse(
            {**given, "q_min": q_min, "volume": volume},
            (*BETA_KEYS, "q_min", "volume"),
            "cannot go with --model",
        )
        _run(load_model(given["model"]), given)
        return
    if all(given[key] is None for key in BETA_KEYS):
        raise click.UsageError(
            "give --model, or slope bounds with --beta, --beta-file or --profile"
        )
    refuse(given, _BRACKET_KEYS, "needs --model: slope bounds give no bracket")
    _run(
        SlopeModel(
            coefficients(given), 1.0 if q_min is None else q_min, 1.0 if volume is None else volume
        ),
        given,
    )


@click.command("verify", short_help="Check a certificate: prove its bracket again.")
@click.argument("file", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def verify_command(file: Path, as_json: bool) -> None:
    """Prove both ends of the bracket in FILE again, in ball arithmetic, and print what is proved.

    The exit code is 0 if the certificate holds, 1 if it does not, and 2 if the file is unreadable.

    \b
    Example:
      rdbounds boolean --beta 1,0.5,0.25 --n 1000 --certificate proof.json
      rdbounds verify proof.json
    """
    verdict = verify(file, progress=True)
    click.echo(json_text(STAMP | verdict.to_dict()) if as_json else repr(verdict))
    raise SystemExit(0 if verdict.holds else 1)


def _check(given: dict[str, Any]) -> None:
    """Refuse options that contradict each other, before any work is done."""
    if given["n"] is None and given["target_risk"] is None:
        if given["leaves"] is None:
            raise click.UsageError(
                "give --n, the sample size, or --target-risk to find it, or --leaves"
            )
        refuse(
            given,
            ("plot", "min_leaf", "empty_leaf"),
            "needs --n or --target-risk; --leaves holds at every size",
        )
    if given["no_bracket"]:
        refuse(given, _BRACKET_KEYS, "cannot go with --no-bracket")
    if given["as_json"] or given["as_csv"]:
        refuse(given, ("rules",), "cannot go with --json or --csv; --tree-out saves the whole tree")
    if len(given["n"] or ()) + sum(given[key] is not None for key in ("target_risk", "leaves")) > 1:
        refuse(
            given,
            ("tree_out", "rules"),
            "needs one tree: give a single --n, or --target-risk or --leaves alone",
        )
    if (
        given["target_risk"] is not None
        or len(given["n"] or ()) + (given["leaves"] is not None) > 1
    ):
        refuse(given, ("certificate",), "proves one bracket: give a single --n, or --leaves alone")
    check_outputs(given)


def _target(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    if text.strip().endswith("%"):
        percent = checks.number(
            "--target-risk", real("--target-risk", text.strip()[:-1]), 0, 100, above=True
        )
        return {"target_share": percent / 100}
    return {"target_risk": real("--target-risk", text)}


def _run(model: Model, given: dict[str, Any]) -> None:
    settings: dict[str, Any] = {key: given[key] for key in ("sigma2", "method", "empty_leaf")}
    settings |= {"bracket": not given["no_bracket"], "progress": True}
    settings["min_leaf"] = 1 if given["min_leaf"] is None else given["min_leaf"]
    if given["certificate"]:
        model_entry(model)
    try:
        analysis = analyze(
            model, n=given["n"], leaves=given["leaves"], **settings, **_target(given["target_risk"])
        )
    except InputError as error:
        raise (
            InputError("--target-risk", error.complaint)
            if error.argument == "target_share"
            else error
        ) from None
    for warning in analysis.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    if given["as_json"] or given["as_csv"]:
        click.echo((json_text if given["as_json"] else analysis_csv)(analysis.to_dict()))
    else:
        click.echo(analysis_text(analysis))
    if given["rules"]:
        click.echo(
            "\n" + "\n".join(map(printable, _tree(analysis).rules(given["rules"]).split("\n")))
        )
    if given["tree_out"]:
        _tree(analysis).save(given["tree_out"])
    if given["plot"]:
        ax = plot_risk(widened(analysis, **settings), ax=figure.new_figure().add_subplot())
        figure.save(ax.figure, given["plot"])
    if given["certificate"]:
        ends: Any = analysis.leaf_budget or next(iter(analysis.results[0].brackets.values()))
        proved = ends.save_certificate(given["certificate"], progress=True)
        rule = "" if analysis.leaf_budget else f", for the rule {ends.empty_leaf}"
        click.echo(printable(f"Wrote {given['certificate']}{rule}"), err=True)
        if proved < 0.99 * ends.lower:
            higher = f"the checker does not reach the {ends.lower_method} floor, {number(ends.lower, 'lower')}"
            click.echo(
                f"Warning: The certificate proves the floor {number(proved, 'lower')}; {higher}.",
                err=True,
            )


def _tree(analysis: Analysis) -> Any:
    found: list[Any] = [one for at in analysis.results for one in at.brackets.values()]
    found += [analysis.sample_size, analysis.leaf_budget]
    tree = next((one.tree for one in found if one), None)
    if not tree:
        raise click.UsageError("there is no attaining tree for --tree-out or --rules to show")
    return tree
