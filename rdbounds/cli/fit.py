"""The command `fit`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from rdbounds._core import InputError, json_text, printable
from rdbounds.cli.options import DATA_HELP, FILE, OUTPUTS, check_outputs, table_options, warn
from rdbounds.cli.pictures import write_plot
from rdbounds.distilling import LEAVES
from rdbounds.fitting.description import MISFIT
from rdbounds.fitting.fit import fit
from rdbounds.fitting.result import Fit
from rdbounds.learners.cart import MIN_LEAF
from rdbounds.models import save_model
from rdbounds.report.fit import fit_text, remarks
from rdbounds.report.fit_details import model_checks
from rdbounds.report.fit_plot import draw_fit


@click.command(
    "fit",
    short_help="Find the best small tree for a table, and ask if a better exists.",
    epilog=DATA_HELP,
)
@click.argument("data")
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--positive",
    metavar="LEVEL",
    help="Of a target's two labels, the one whose chance is predicted.  "
    "[default: 1, yes or true, and otherwise the rarer]",
)
@click.option(
    "--depth",
    type=int,
    metavar="D",
    help="The most splits on the way to a leaf. Up to 4, also prove what no such tree gets under.",
)
@click.option(
    "--leaves",
    metavar="K|auto",
    help=f"The most leaves of the tree.  [default: {LEAVES}, or as many as --depth allows]",
)
@click.option(
    "--min-samples-leaf", default=MIN_LEAF, show_default=True, help="The least rows in a leaf."
)
@click.option(
    "--increasing",
    multiple=True,
    metavar="COLUMN",
    help="The prediction may not fall as this column rises. Repeatable.",
)
@click.option(
    "--decreasing",
    multiple=True,
    metavar="COLUMN",
    help="The prediction may not rise as this column rises. Repeatable.",
)
@click.option(
    "--effort",
    type=float,
    default=1.0,
    metavar="X",
    help="Do X times the usual work in the search for --depth.",
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="Keep each subject's rows in one fold, to score on new subjects.",
)
@click.option("--time", metavar="COLUMN", help="Test only on rows later than those trained on.")
@click.option("--weight", metavar="COLUMN", help="Weight the training, the scores and the floors.")
@click.option("--details", is_flag=True, help="Also print every model's score, and honest trees.")
@click.option(
    "--rules",
    type=click.IntRange(1, 200),
    metavar="LEVELS",
    help="Print this many of the tree's levels.",
)
@click.option("--tree-out", type=FILE, help="Save the tree as JSON, for predict, score and show.")
@click.option("--plot", type=FILE, help="Draw test error against leaves in a PNG, SVG or PDF file.")
@click.option(
    "-o", "--output", type=FILE, help="Write the additive model as a model file, and check it."
)
@table_options
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Use this column as it is, even if it looks like an identifier. Repeatable.",
)
@click.option(
    "--seed", type=int, default=0, show_default=True, help="Seed of the folds and models."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def fit_command(
    data: str,
    leaves: str | None,
    increasing: Sequence[str],
    decreasing: Sequence[str],
    rules: int | None,
    details: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the best small tree for the table in DATA, and estimate its error on new rows.

    With --depth, also prove a limit that no tree of that depth gets under.

    \b
    Example:
      rdbounds fit data.csv --target y --depth 3 --tree-out tree.json
      rdbounds show tree.json --plot tree.png
      rdbounds predict tree.json new.csv
    """
    paths = {name: options.pop(name) for name in OUTPUTS if name in options}
    paths = {name: path for name, path in paths.items() if path}
    check_outputs(paths, data=data)
    directions = _directions(increasing, decreasing)
    try:
        result = fit(data, leaves=_leaves(leaves), monotonic_cst=directions, **options)
    except InputError as error:
        if error.argument != "monotonic_cst":
            raise
        raise InputError("--increasing and --decreasing", error.complaint) from None

    if result.warnings or result.notes:
        click.echo(remarks(result), err=True)
    if as_json:
        _print_json(result, rules, model_file="output" in paths)
    else:
        click.echo(fit_text(result, levels=rules, notes=False, details=details))
        if "output" in paths:
            click.echo(f"\n{model_checks(result)}")
    _write(result, paths)


def _leaves(text: str | None) -> int | str | None:
    """A number of leaves as an int, and a word such as "auto" in lower case."""
    if text is None:
        return None
    try:
        return int(text)
    except ValueError:
        return text.lower()


def _directions(increasing: Sequence[str], decreasing: Sequence[str]) -> dict[str, int]:
    """The `monotonic_cst` that the options ask for, with 1 for rising and −1 for falling."""
    for name in increasing:
        if name in decreasing:
            raise click.UsageError(f"{name!r} cannot be both --increasing and --decreasing")
    return dict.fromkeys(increasing, 1) | dict.fromkeys(decreasing, -1)


def _print_json(result: Fit, levels: int | None, *, model_file: bool) -> None:
    if model_file and not result.trusted:
        warn([MISFIT, *result.reasons])
    document = result.to_dict()
    if levels:
        document["rules"] = result.tree.rules(levels)
    click.echo(json_text(document))


def _write(result: Fit, paths: Mapping[str, Path]) -> None:
    """Write the model file, the tree and the plot, if they were asked for."""
    for name, path in paths.items():
        if name == "plot":
            write_plot(path, partial(draw_fit, result, model_file="output" in paths))
            continue
        if name == "output":
            save_model(result.model, path)
        else:
            result.tree.save(path)
        click.echo(printable(f"Wrote {path}"), err=True)
