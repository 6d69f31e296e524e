"""`rdbounds fit`."""

from pathlib import Path
from typing import Any

import click

from rdbounds._core.errors import InputError
from rdbounds._core.files import replacing
from rdbounds.cli.options import FILE
from rdbounds.cli.table_options import table_options
from rdbounds.fitting.fit import fit
from rdbounds.models.model_file import save_model
from rdbounds.report.fit import fit_text
from rdbounds.report.formats import json_text
from rdbounds.report.text import paragraph, printable


@click.command("fit", short_help="Fit an additive model to a CSV file, and estimate the floor for trees.")
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option("-o", "--output", type=FILE, help="Write the model file here.")
@table_options
@click.option("--keep", multiple=True, metavar="COLUMN", help="Use this ID-like or mostly missing column. Repeatable.")
@click.option("--seed", type=int, default=0, show_default=True, help="Seed of the cross-validation.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def fit_command(data: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    """Fit an additive model to DATA, and estimate how well the best honest tree can predict the target.

    The estimate treats the features as independent and the target as additive. Both are measured, and the verdict is
    withheld if either fails.

    \b
    Example:
      rdbounds fit data.csv --target y -o model.toml
      rdbounds additive --model model.toml --n 100000
    """
    if output is None:
        result = fit(data, **options)
    elif output.exists() and output.samefile(data):
        raise InputError("output", f"must not be the data file itself; got {output}")
    else:
        with replacing(output) as scratch:
            result = fit(data, **options)
            save_model(result.model, scratch)
    for note in result.notes:
        click.echo(paragraph(note, "Note: "), err=True)
    if as_json:
        for reason in result.reasons:
            click.echo(paragraph(reason, "Warning: "), err=True)
    click.echo(json_text(result.to_dict()) if as_json else fit_text(result, notes=False))
    if output is not None:
        click.echo(printable(f"Wrote {output}"), err=True)
