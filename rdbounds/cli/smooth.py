"""The commands `convergence` and `design`, for smooth functions."""

from typing import Any

import click

from rdbounds._core import as_page, checks, json_text, page_text
from rdbounds.cli.options import DATA_HELP, table_options, warn
from rdbounds.data.table import read_table
from rdbounds.smooth.convergence import convergence
from rdbounds.smooth.design import design
from rdbounds.smooth.points import design_columns
from rdbounds.smooth.report import cells_table

#: The options of the command that go to `design`. The others say how to read the table.
DESIGN_SETTINGS = ("lipschitz", "smoothness", "sigma2", "min_count", "balance", "max_depth")


@click.command(
    "convergence", short_help="Compare how fast trees and forests converge on smooth functions."
)
@click.option("--n", type=float, required=True, metavar="N", help="Sample size; 1e6 is accepted.")
@click.option("--d", type=float, required=True, metavar="D", help="Number of features.")
@click.option(
    "--active", type=float, required=True, metavar="Q", help="Number of features that f depends on."
)
@click.option(
    "--smoothness",
    default=1.0,
    show_default=True,
    metavar="A",
    help="Hölder exponent; 1 is Lipschitz.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def convergence_command(n: int, d: int, active: int, smoothness: float, as_json: bool) -> None:
    """Print the orders of error for a tree, a sum of trees and the best estimator.

    They are orders of squared error on a smooth function, without constants, and not bounds.

    \b
    Example:
      rdbounds convergence --n 1e6 --d 100 --active 5 --smoothness 2
    """
    result = convergence(n=n, d=d, active=active, smoothness=smoothness)
    click.echo(json_text(result.to_dict()) if as_json else page_text(as_page(result)))
    warn(result.warnings)


@click.command("design", epilog=DATA_HELP)
@click.argument("data", metavar="DATA")
@click.option(
    "--features",
    multiple=True,
    metavar="A,B,...",
    help="The columns to split on, in turn.  [default: all numeric ones]",
)
@click.option("--target", metavar="COLUMN", help="The response, which is then not a feature.")
@click.option(
    "--lipschitz",
    type=float,
    metavar="L",
    help="Bound the risk for |f(x) - f(x')| <= L*|x - x'|^A.",
)
@click.option(
    "--smoothness",
    type=float,
    metavar="A",
    help="The exponent A of --lipschitz, at most 1.  [default: 1]",
)
@click.option("--sigma2", type=float, metavar="VARIANCE", help="The noise variance.  [default: 1]")
@click.option(
    "--min-count",
    default=1,
    show_default=True,
    help="The fewest points that a split may leave in a cell.",
)
@click.option(
    "--balance",
    default=2.0,
    show_default=True,
    help="Call K cells balanced if each one's share of the points is within this factor of 1/K.",
)
@click.option("--max-depth", default=40, show_default=True, help="Stop splitting at this depth.")
@click.option("--cells", type=int, metavar="DEPTH", help="Also list every cell at this depth.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@table_options
def design_command(
    data: str,
    features: tuple[str, ...],
    target: str | None,
    cells: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Build a table's k-d tree, and bound the risk of its cells' means.

    Features are used as given, without scaling. The response is not used at all.

    \b
    Example:
      rdbounds design data.csv --features age,dose --lipschitz 2 --sigma2 0.25
    """
    settings = {key: options.pop(key) for key in DESIGN_SETTINGS}
    table = design_columns(read_table(data, **options), features, target)
    result = design(table.frame, **settings)
    listed_cells = None
    if cells is not None:
        depth = checks.whole("cells", cells, 0, len(result.cells) - 1)
        listed_cells = result.cells[depth]
    warnings = [*map(str, table.notes), *result.warnings]
    warn(warnings)
    if as_json:
        document = result.to_dict()
        if listed_cells is not None:
            document["cells"] = listed_cells.to_dict()["cells"]
        document["warnings"] = warnings
        click.echo(json_text(document))
    else:
        page = list(as_page(result))
        if listed_cells is not None:
            page.append(cells_table(listed_cells))
        click.echo(page_text(page))
