"""The commands `predict` and `show`, for a saved tree."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

import click

from rdbounds._core import csv_text, paragraph, printable
from rdbounds.cli.options import DATA_HELP, FILE, check_outputs, spelling_options, warn
from rdbounds.cli.pictures import write_plot
from rdbounds.report.score import origin_text
from rdbounds.report.tree_plot import draw_tree
from rdbounds.trees import LEAF_COLUMNS, Tree, leaf_rows, predict_file
from rdbounds.trees.sql import DIALECTS


@click.command(
    "predict",
    short_help="Predict the rows of a table with a tree that `fit` saved.",
    epilog=DATA_HELP,
)
@click.argument("tree", metavar="TREE.json")
@click.argument("data", metavar="DATA")
@spelling_options
def predict_command(tree: str, data: str, **options: Any) -> None:
    """Print the tree's prediction for each row of DATA, as CSV and in the rows' order.

    Columns are found by name. Missing values and new levels are allowed, and are reported on
    standard error.

    \b
    Example:
      rdbounds fit data.csv --target y --tree-out tree.json
      rdbounds predict tree.json new.csv > predictions.csv
    """
    predictions, notes = predict_file(tree, data, **options)
    warn(notes, "Note: ")
    # Many rows share a leaf, so each value is spelled only once.
    spelled = map(cache(repr), predictions.tolist())
    click.echo("\n".join(["prediction", *spelled]))


@click.command("show", short_help="Print a saved tree as rules, SQL or CSV, or draw it.")
@click.argument("path", metavar="TREE.json")
@click.option(
    "--rules",
    type=click.IntRange(1, 200),
    metavar="LEVELS",
    help="Print or draw only the top levels.",
)
@click.option("--sql", is_flag=True, help="Print one SQL expression over the table's own columns.")
@click.option(
    "--dialect",
    type=click.Choice(DIALECTS, case_sensitive=False),
    help="The database that --sql is for. MariaDB takes mysql.  [default: sqlite]",
)
@click.option("--csv", is_flag=True, help="Print a row for each leaf, as CSV.")
@click.option("--plot", type=FILE, help="Draw the tree in a PNG, SVG or PDF file.")
def show_command(
    path: str, rules: int | None, sql: bool, dialect: str | None, csv: bool, plot: Path | None
) -> None:
    """Print the rules of a saved tree, with the rows, the mean and its interval in each leaf.

    The last lines say how the tree was made.

    \b
    Example:
      rdbounds show tree.json --plot tree.png
      rdbounds show tree.json --sql --dialect postgres > tree.sql
    """
    if sql and csv:
        raise click.UsageError("--sql and --csv cannot go together")
    if dialect and not sql:
        raise click.UsageError("--dialect needs --sql")
    check_outputs({"plot": plot}, tree=path)
    tree = Tree.load(path)
    if csv:
        echo_for_programs(csv_text(LEAF_COLUMNS, leaf_rows(tree, tree.leaf_values(path).tolist())))
    elif sql:
        echo_for_programs(tree.to_sql(dialect or "sqlite"))
    else:
        click.echo(tree.rules(rules))
        if tree.origin:
            click.echo(f"\n{paragraph(origin_text(tree))}")
    if plot:
        write_plot(plot, lambda axes: draw_tree(tree, rules, axes))


def echo_for_programs(text: str) -> None:
    """Print text that another program will read: in UTF-8, and with every character kept.

    Only on a terminal are control characters escaped, so that it does not obey them.
    """
    if sys.stdout.isatty():
        text = "\n".join(map(printable, text.split("\n")))
    click.echo(text.encode("utf-8", "backslashreplace"))
