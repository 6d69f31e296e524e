"""The commands that open a stored file: `predict` and `show` for a tree, and `verify` for a certificate."""

from functools import cache
from pathlib import Path
from typing import Any

import click

from rdbounds._core import STAMP, printable
from rdbounds._core.formats import csv_text, json_text
from rdbounds.certificates.verify import verify
from rdbounds.cli.options import FILE, check_outputs, spelling_options, warn
from rdbounds.report import figure
from rdbounds.report.tree_plot import draw_tree
from rdbounds.trees.predict_file import predict_file
from rdbounds.trees.rules import LEAF_COLUMNS, leaf_rows
from rdbounds.trees.tree import Tree


@click.command("predict", short_help="Predict the rows of a CSV file with a tree that `fit` saved.")
@click.argument("tree", metavar="TREE.json")
@click.argument("data", metavar="DATA.csv")
@spelling_options
def predict_command(tree: str, data: str, **options: Any) -> None:
    """Print the tree's prediction for each row of DATA.csv, as CSV and in the rows' order.

    Columns are found by name. Gaps and new levels are allowed, and are reported on standard error.

    \b
    Example:
      rdbounds fit data.csv --target y --tree-out tree.json
      rdbounds predict tree.json new.csv > predictions.csv
    """
    predictions, notes = predict_file(tree, data, **options)
    warn(notes, "Note: ")
    click.echo("\n".join(["prediction", *map(cache(repr), predictions.tolist())]))


@click.command("show", short_help="Print or draw a saved tree: its rules and evidence, its SQL or its leaves.")
@click.argument("path", metavar="TREE.json")
@click.option("--rules", type=click.IntRange(1, 200), metavar="LEVELS", help="Print or draw only the top levels.")
@click.option("--sql", is_flag=True, help="Print one CASE expression over the table's own columns.")
@click.option("--csv", is_flag=True, help="Print a row for each leaf, as CSV.")
@click.option("--plot", type=FILE, help="Draw the tree in a PNG, SVG or PDF file.")
def show_command(path: str, rules: int | None, sql: bool, csv: bool, plot: Path | None) -> None:
    """Print the rules of a saved tree, with the rows, the mean and its interval in each leaf.

    \b
    Example:
      rdbounds show tree.json --plot tree.png
      rdbounds show tree.json --sql > tree.sql
    """
    if sql and csv:
        raise click.UsageError("--sql and --csv cannot be used together")
    check_outputs({"plot": plot}, tree=path)
    tree = Tree.load(path)
    if csv:
        click.echo(csv_text(LEAF_COLUMNS, leaf_rows(tree, tree.leaf_values(path).tolist())))
    else:
        click.echo(tree.to_sql() if sql else tree.rules(rules))
    if plot:
        figure.save(draw_tree(tree, rules, figure.new_figure().add_subplot()).figure, plot)
        click.echo(printable(f"Wrote {plot}"), err=True)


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
