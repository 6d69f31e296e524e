"""The command `verify`, which checks a certificate."""

from pathlib import Path

import click

from rdbounds._core import STAMP, json_text
from rdbounds.certificates.verify import verify
from rdbounds.cli.options import FILE


@click.command("verify", short_help="Check a certificate: prove its bracket again.")
@click.argument("file", type=FILE)
@click.option(
    "--effort",
    type=float,
    default=1.0,
    metavar="X",
    help="Allow X times the usual time and memory.  [default: 1]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def verify_command(file: Path, effort: float, as_json: bool) -> None:
    """Prove both ends of the bracket in FILE again, in ball arithmetic, and print what is proved.

    The exit code is 0 if the certificate holds, 1 if it does not, and 2 if the file is unreadable.

    \b
    Example:
      rdbounds boolean --beta 1,0.5,0.25 --n 1000 --certificate proof.json
      rdbounds verify proof.json
    """
    verdict = verify(file, effort=effort, progress=True)
    click.echo(json_text(STAMP | verdict.to_dict()) if as_json else repr(verdict))
    raise SystemExit(0 if verdict.holds else 1)
