"""The command `score`."""

from pathlib import Path
from typing import Any

import click

from rdbounds._core import csv_text, json_text
from rdbounds.cli.options import DATA_HELP, FILE, check_outputs, spelling_options, warn
from rdbounds.cli.pictures import write_plot
from rdbounds.cli.trees import echo_for_programs
from rdbounds.report.score import score_text
from rdbounds.report.tree_plot import draw_tree
from rdbounds.scoring.result import SCORE_COLUMNS
from rdbounds.scoring.score import score


@click.command(
    "score", short_help="Measure a saved tree's error on new rows, leaf by leaf.", epilog=DATA_HELP
)
@click.argument("tree", metavar="TREE.json")
@click.argument("data", metavar="DATA")
@click.option("--target", metavar="COLUMN", help="The target's column.  [default: the tree's]")
@click.option(
    "--weight", metavar="COLUMN", help="Weight the errors and the leaves' means by this column."
)
@click.option(
    "--group", metavar="COLUMN", help="Count the rows that share a value here as one subject."
)
@spelling_options
@click.option(
    "--plot", type=FILE, help="Draw each leaf's old and new mean in a PNG, SVG or PDF file."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a row for each leaf, as CSV.")
def score_command(
    tree: str, data: str, plot: Path | None, as_json: bool, as_csv: bool, **options: Any
) -> None:
    """Print the tree's error on the rows of DATA, which hold its target, and each leaf's new mean.

    A leaf is marked if its mean has moved by more than chance since the tree was fitted.

    \b
    Example:
      rdbounds fit data.csv --target y --tree-out tree.json
      rdbounds score tree.json new.csv --plot score.png
    """
    check_outputs({"plot": plot, "as_json": as_json, "as_csv": as_csv}, tree=tree, data=data)
    result = score(tree, data, **options)
    warn(result.notes, "Note: ")
    if as_json:
        click.echo(json_text(result.to_dict()))
    elif as_csv:
        echo_for_programs(csv_text(SCORE_COLUMNS, result.leaves()))
    else:
        click.echo(score_text(result, notes=False))
    if plot:
        write_plot(plot, lambda axes: draw_tree(result.tree, None, axes, result))
