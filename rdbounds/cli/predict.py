"""`rdbounds predict`."""

from functools import cache
from typing import Any

import click

from rdbounds.cli.options import spelling_options, warn
from rdbounds.trees.predict_file import predict_file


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
