"""The command `fit`."""

from pathlib import Path
from typing import Any

import click

from rdbounds._core import json_text, printable
from rdbounds.cli.options import FILE, OUTPUTS, check_outputs, table_options, warn
from rdbounds.distilling import LEAVES
from rdbounds.fitting.description import MISFIT
from rdbounds.fitting.fit import fit
from rdbounds.learners.cart import MIN_LEAF
from rdbounds.models import save_model
from rdbounds.report import figure
from rdbounds.report.error_plots import draw_fit
from rdbounds.report.fit import fit_text, model_checks, remarks


@click.command(
    "fit", short_help="What does one tree lose on a CSV file, and which small tree is best?"
)
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--leaves",
    default=str(LEAVES),
    show_default=True,
    metavar="K|auto",
    help="The most leaves of the tree.",
)
@click.option(
    "--min-samples-leaf", default=MIN_LEAF, show_default=True, help="The least rows in a leaf."
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="Keep each subject's rows in one fold, to score on new subjects.",
)
@click.option("--time", metavar="COLUMN", help="Test only on rows later than those trained on.")
@click.option("--weight", metavar="COLUMN", help="Weight the training, the scores and the floors.")
@click.option(
    "--rules",
    type=click.IntRange(1, 200),
    metavar="LEVELS",
    help="Print this many of the tree's levels.",
)
@click.option(
    "--tree-out", type=FILE, help="Save the tree as JSON, for `rdbounds predict` and `show`."
)
@click.option("--plot", type=FILE, help="Draw test error against leaves in a PNG, SVG or PDF file.")
@click.option(
    "-o",
    "--output",
    type=FILE,
    help="Write the additive model here, as a model file, and check it.",
)
@table_options
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Use this column as it is, even if ID-like. Repeatable.",
)
@click.option(
    "--seed", type=int, default=0, show_default=True, help="Seed of the cross-validation."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def fit_command(data: Path, leaves: str, rules: int | None, as_json: bool, **options: Any) -> None:
    """Estimate how much a single tree loses against the best model on DATA, and find the best small tree.

    \b
    Example:
      rdbounds fit data.csv --target y --leaves 8 --tree-out tree.json
      rdbounds show tree.json --plot tree.png
      rdbounds predict tree.json new.csv
    """
    paths = {name: path for name in OUTPUTS if (path := options.pop(name, None))}
    check_outputs(paths, data=data)
    try:
        size: int | str = int(leaves)
    except ValueError:
        size = leaves.lower()
    result, checked = fit(data, leaves=size, **options), "output" in paths
    if result.notes:
        click.echo(remarks(result), err=True)
    if as_json:
        warn([MISFIT, *result.reasons] if checked and not result.trusted else ())
        click.echo(
            json_text(result.to_dict() | ({"rules": result.tree.rules(rules)} if rules else {}))
        )
    else:
        click.echo(
            "\n\n".join(
                [fit_text(result, levels=rules, notes=False), *[model_checks(result)] * checked]
            )
        )
    for name, path in paths.items():
        if name == "output":
            save_model(result.model, path)
        elif name == "tree_out":
            result.tree.save(path)
        else:
            figure.save(
                draw_fit(result, figure.new_figure().add_subplot(), model_file=checked).figure, path
            )
        click.echo(printable(f"Wrote {path}"), err=True)
