"""The questions that `boolean`, `linear` and `additive` ask of a model, and their answers.

A function's argument `given` holds the command's options by name, with None for those not given.
"""

from pathlib import Path
from typing import Any

import click

from rdbounds._core import InputError, json_text, number, printable
from rdbounds.certificates.write import model_entry
from rdbounds.cli.model_options import sigma2_option
from rdbounds.cli.options import (
    COUNTS,
    DEPTHS,
    FILE,
    SIZES,
    check_outputs,
    options,
    real,
    refuse,
    warn_in_one_line,
)
from rdbounds.cli.pictures import write_plot
from rdbounds.models import Model
from rdbounds.oracle.analysis import Analysis, analyze, widened
from rdbounds.oracle.bracket import Bracket, Ends
from rdbounds.plotting import plot_risk
from rdbounds.published.bounds import METHODS
from rdbounds.report.analysis_csv import analysis_csv
from rdbounds.report.analysis_text import analysis_text
from rdbounds.risk import RULES
from rdbounds.trees import Tree

#: The options that mean nothing without a bracket.
BRACKET_KEYS = (
    "target_risk",
    "empty_leaf",
    "min_leaf",
    "leaves",
    "depth",
    "tree_out",
    "rules",
    "certificate",
)
#: A certificate that proves less than this share of the printed floor gets a warning.
_NEARLY_ALL = 0.99

question_options = options(
    click.option(
        "--n",
        type=SIZES,
        help="Bracket the best honest tree at these sample sizes: 1000, a list such as 100,1e6, or "
        "a log-spaced range such as 100:1e6:9. An honest tree takes its leaf means from n samples "
        "that did not choose its splits.",
    ),
    sigma2_option,
    click.option(
        "--target-risk",
        metavar="RISK",
        help="Find the n that gives this excess risk (test MSE less the noise variance), or a "
        "share of Var f such as 10%.",
    ),
    click.option(
        "--leaves",
        type=COUNTS,
        metavar="K",
        help="Bracket the best tree of at most K leaves, however it is trained. It takes a list, "
        "such as 4,8,16.",
    ),
    click.option(
        "--depth",
        type=DEPTHS,
        metavar="D",
        help="Bracket the best tree of depth at most D, however it is trained. It takes a list, "
        "such as 1,2,3.",
    ),
    click.option(
        "--effort",
        type=float,
        metavar="X",
        help="Allow X times the usual work in the search for --depth.  [default: 1]",
    ),
    click.option(
        "--min-leaf",
        type=float,
        metavar="M",
        help="Each leaf of an honest tree must expect M samples; 0 allows every honest tree.  "
        "[default: 1]",
    ),
    click.option(
        "--empty-leaf",
        type=click.Choice(RULES, case_sensitive=False),
        help="What a leaf without samples predicts.  [default: show ancestor and zero]",
    ),
    click.option("--no-bracket", is_flag=True, help="Print the published bounds only."),
    click.option(
        "--method",
        type=click.Choice(METHODS, case_sensitive=False),
        default="auto",
        help="Solve the published bounds by closed form (kkt), by cvxpy, or by both where that is "
        "quick.  [default: auto]",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with one row for each figure."),
    click.option(
        "--plot",
        type=FILE,
        help="Draw risk against n, or against a list of leaves or depths, in a PNG, SVG or PDF "
        "file.",
    ),
    click.option("--tree-out", type=FILE, help="Save the best tree that was found, as JSON."),
    click.option(
        "--rules",
        type=click.IntRange(1, 12),
        metavar="LEVELS",
        help="Print this many of that tree's levels.",
    ),
    click.option(
        "--certificate",
        type=FILE,
        help="Save a proof of the bracket, which `rdbounds verify` checks.",
    ),
)


def check_questions(given: dict[str, Any]) -> None:
    """Refuse options that contradict each other, before any work is done."""
    if _count_questions(given) == 0:
        raise click.UsageError(
            "give --n, the sample size, or one of --target-risk, --leaves and --depth"
        )
    if given["depth"] is None:
        refuse(given, ["effort"], "needs --depth")
    if given["no_bracket"]:
        refuse(given, BRACKET_KEYS, "cannot go with --no-bracket")
    if given["n"] is None and given["target_risk"] is None:
        _check_without_samples(given)
    _check_single_results(given)
    check_outputs(given)


def _count_values(given: dict[str, Any], key: str) -> int:
    """How many different values a list option has."""
    return len(set(given[key] or ()))


def _count_questions(given: dict[str, Any]) -> int:
    count = sum(_count_values(given, key) for key in ("n", "leaves", "depth"))
    return count if given["target_risk"] is None else count + 1


def _check_without_samples(given: dict[str, Any]) -> None:
    """Refuse the options that need a sample size, when only leaves or depths are given."""
    reason = "a limit on leaves or depth holds at every sample size"
    refuse(given, ["min_leaf", "empty_leaf"], f"needs --n or --target-risk; {reason}")
    if _count_values(given, "leaves") < 2 and _count_values(given, "depth") < 2:
        curves = "--n, --target-risk, or a list such as --leaves 4,8,16 or --depth 1,2,3"
        refuse(given, ["plot"], f"needs a curve to draw: give {curves}")


def _check_single_results(given: dict[str, Any]) -> None:
    """Refuse the options that show one tree or prove one bracket, if there is not just one."""
    several = _count_questions(given) > 1
    if given["as_json"] or given["as_csv"]:
        refuse(given, ["rules"], "cannot go with --json or --csv; --tree-out saves the whole tree")
    if several:
        advice = "give just one of --n, --target-risk, --leaves and --depth, with one value"
        refuse(given, ["tree_out", "rules"], f"needs one tree: {advice}")
    if given["depth"] is not None:
        refuse(given, ["certificate"], "covers --n and --leaves, but not --depth")
    if several or given["target_risk"] is not None:
        advice = "give just one of --n and --leaves, with one value"
        refuse(given, ["certificate"], f"proves one bracket: {advice}")


def answer(model: Model, given: dict[str, Any]) -> None:
    """Answer the questions, print the answers, and write the files that were asked for."""
    if given["certificate"]:
        # This refuses a model that certificates do not cover, before the work is done.
        model_entry(model)
    analysis = _analysis(model, given)

    for warning in analysis.warnings:
        warn_in_one_line(warning)
    if given["as_json"]:
        click.echo(json_text(analysis.to_dict()))
    elif given["as_csv"]:
        click.echo(analysis_csv(analysis.to_dict()))
    else:
        click.echo(analysis_text(analysis))
    if given["rules"]:
        lines = _best_tree(analysis).rules(given["rules"]).split("\n")
        click.echo("\n" + "\n".join(map(printable, lines)))

    if given["tree_out"]:
        _best_tree(analysis).save(given["tree_out"])
        click.echo(printable(f"Wrote {given['tree_out']}"), err=True)
    if given["plot"]:
        curve = widened(analysis, **_settings(given))
        write_plot(given["plot"], lambda axes: plot_risk(curve, ax=axes))
    if given["certificate"]:
        _write_certificate(analysis, given["certificate"])


def _analysis(model: Model, given: dict[str, Any]) -> Analysis:
    """Call `analyze` with the options' questions and settings."""
    questions = {key: given[key] for key in ("n", "leaves", "depth")}
    if given["target_risk"] is not None:
        questions |= _target(given["target_risk"])
    try:
        return analyze(model, **questions, **_settings(given))
    except InputError as error:
        if error.argument != "target_share":
            raise
        raise InputError("--target-risk", error.complaint) from None


def _settings(given: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `analyze` that say how to answer, less those left at their defaults."""
    settings = {"bracket": not given["no_bracket"], "progress": True}
    for key in ("sigma2", "method", "empty_leaf", "min_leaf", "effort"):
        if given[key] is not None:
            settings[key] = given[key]
    return settings


def _target(text: str) -> dict[str, float]:
    """The argument of `analyze` for a risk such as 0.05, or for a share such as 10%."""
    text = text.strip()
    if not text.endswith("%"):
        return {"target_risk": real("--target-risk", text)}
    percent = real("--target-risk", text.removesuffix("%"))
    if not 0 < percent <= 100:
        raise InputError("--target-risk", f"must be above 0% and at most 100%; got {text!r}")
    return {"target_share": percent / 100}


def _brackets(analysis: Analysis) -> list[Ends]:
    """All the brackets. At each n, the one for the default rule for empty leaves is the first."""
    honest = [bracket for at_size in analysis.results for bracket in at_size.brackets.values()]
    return [*honest, *analysis.leaf_budgets, *analysis.depth_budgets]


def _best_tree(analysis: Analysis) -> Tree:
    """The tree that answers the one question which was asked."""
    brackets = _brackets(analysis)
    if brackets:
        return brackets[0].tree
    if analysis.sample_size and analysis.sample_size.tree:
        return analysis.sample_size.tree
    raise click.UsageError("no tree was found, so --tree-out and --rules have none to give")


def _write_certificate(analysis: Analysis, path: Path) -> None:
    """Save the proof of the first bracket, and warn if it proves less than was printed."""
    bracket = _brackets(analysis)[0]
    proved = bracket.save_certificate(path, progress=True)
    message = f"Wrote {path}"
    if isinstance(bracket, Bracket):
        message += f", for --empty-leaf {bracket.empty_leaf}"
    click.echo(printable(message), err=True)
    if proved < _NEARLY_ALL * bracket.lower:
        warn_in_one_line(
            f"The certificate proves the floor {number(proved, 'lower')}. The higher floor that "
            f"was printed, {number(bracket.lower, 'lower')}, comes from the method "
            f"{bracket.lower_method}, and the checker does not reach it."
        )
