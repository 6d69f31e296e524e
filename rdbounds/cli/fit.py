"""`rdbounds fit`."""

from pathlib import Path
from typing import Any

import click

from rdbounds._core.errors import InputError
from rdbounds._core.files import check_folder
from rdbounds._core.formats import json_text
from rdbounds._core.text import paragraph, printable
from rdbounds.cli.options import FILE
from rdbounds.cli.table_options import table_options
from rdbounds.fitting.description import MISFIT
from rdbounds.fitting.fit import LEAVES, fit
from rdbounds.models.model_file import save_model
from rdbounds.report import figure
from rdbounds.report.fit import fit_text
from rdbounds.report.fit_plot import draw_fit

_OUTPUTS = ("output", "tree_out", "plot")


@click.command("fit", short_help="What does one tree lose on a CSV file, and which small tree is best?")
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("--leaves", type=int, default=LEAVES, show_default=True, metavar="K", help="Leaves of the small tree.")
@click.option("--rules", type=click.IntRange(1, 200), metavar="LEVELS", help="Print the small tree's top levels.")
@click.option("--tree-out", type=FILE, help="Save the small tree as JSON, for `rdbounds predict`.")
@click.option("--plot", type=FILE, help="Draw test error against leaves in a PNG, SVG or PDF file.")
@click.option("-o", "--output", type=FILE, help="Write the additive model here, as a model file.")
@table_options
@click.option("--keep", multiple=True, metavar="COLUMN", help="Use this ID-like or mostly missing column. Repeatable.")
@click.option("--seed", type=int, default=0, show_default=True, help="Seed of the cross-validation.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def fit_command(data: Path, rules: int | None, as_json: bool, **options: Any) -> None:
    """Estimate how much a single tree loses against the best model on DATA, and find the best small tree.

    \b
    Example:
      rdbounds fit data.csv --target y --leaves 8 --rules 3 --tree-out tree.json
      rdbounds predict tree.json new.csv
    """
    paths = {name: path for name in _OUTPUTS if (path := options.pop(name))}
    _check_outputs(data, paths)
    result = fit(data, **options)
    for note in result.notes:
        click.echo(paragraph(note, "Note: "), err=True)
    shown = {"rules": result.tree.rules(rules)} if rules else {}
    if as_json:
        for warning in [*[MISFIT] * (not result.trusted), *result.reasons]:
            click.echo(paragraph(warning, "Warning: "), err=True)
        click.echo(json_text(result.to_dict() | shown))
    else:
        click.echo("\n\n".join([fit_text(result, notes=False), *(f"The distilled tree:\n{x}" for x in shown.values())]))
    for name, path in paths.items():
        if name == "output":
            save_model(result.model, path)
        elif name == "tree_out":
            result.tree.save(path)
        else:
            figure.save(draw_fit(result, figure.new_figure().add_subplot()).figure, path)
        click.echo(printable(f"Wrote {path}"), err=True)


def _check_outputs(data: Path, paths: dict[str, Path]) -> None:
    """Refuse, before any work is done, an output that could not be written or would overwrite another file in use."""
    for k, (name, path) in enumerate(paths.items()):
        if path.exists() and path.samefile(data):
            raise InputError(name, f"must not be the data file itself; got {path}")
        if path.resolve() in [other.resolve() for other in list(paths.values())[:k]]:
            raise InputError(name, f"must not be the file of another output; got {path}")
        check_folder(name, path)
    if "plot" in paths:
        figure.check_path(paths["plot"])
