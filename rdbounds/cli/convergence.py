"""`rdbounds convergence`."""

import click

from rdbounds._core.formats import json_text
from rdbounds._core.page import page_text
from rdbounds._core.results import as_page
from rdbounds.cli.options import warn
from rdbounds.smooth.convergence import convergence


@click.command("convergence", short_help="Orders of error for trees and forests on smooth functions.")
@click.option("--n", type=float, required=True, metavar="N", help="Sample size; 1e6 is accepted.")
@click.option("--d", type=float, required=True, metavar="D", help="Number of features.")
@click.option("--active", type=float, required=True, metavar="Q", help="Number of features that f depends on.")
@click.option("--smoothness", default=1.0, show_default=True, metavar="A", help="Hölder exponent; 1 is Lipschitz.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def convergence_command(n: int, d: int, active: int, smoothness: float, as_json: bool) -> None:
    """Orders of error for a tree, a sum of trees and the best estimator.

    They are orders of squared error on a smooth function, without constants, and not bounds.

    \b
    Example:
      rdbounds convergence --n 1e6 --d 100 --active 5 --smoothness 2
    """
    result = convergence(n=n, d=d, active=active, smoothness=smoothness)
    click.echo(json_text(result.to_dict()) if as_json else page_text(as_page(result)))
    warn(result.warnings)
