"""The `rdbounds` command: its subcommands, and how failures become one line and an exit code."""

import io
import sys
from collections.abc import Sequence

import click

from rdbounds._core import InputError, MissingExtra, SolverError, printable
from rdbounds.cli import bounds, fit, simulate, smooth, trees
from rdbounds.version import __version__


class Commands(click.Group):
    """Turns the library's errors into one line on standard error: exit 2 for bad input, 1 for a failed solve."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            message, code = error.format_message(), 2
        except InputError as error:
            message, code = f"{self._option(ctx, error.argument)} {error.complaint}", 2
        except MissingExtra as error:
            message, code = str(error), 2
        except BrokenPipeError:
            raise
        except OSError as error:
            message, code = (
                f"{error.filename}: {error.strerror}" if error.filename else str(error),
                2,
            )
        except SolverError as error:
            message, code = str(error), 1
        click.echo(f"Error: {printable(' '.join(message.split()))}", err=True)
        ctx.exit(code)

    def _option(self, ctx: click.Context, argument: str) -> str:
        """The option that stands for a Python argument, where the command has one."""
        command = self.get_command(ctx, ctx.invoked_subcommand or "")
        for parameter in command.params if command else ():
            flag = max(parameter.opts, key=len)
            if isinstance(parameter, click.Option) and argument in (
                parameter.name,
                flag[2:].replace("-", "_"),
            ):
                return flag
        return argument


_ON_MODELS = (
    bounds.boolean,
    bounds.linear,
    bounds.additive,
    simulate.simulate_command,
    bounds.verify_command,
)
_ON_TABLES = (fit.fit_command, trees.predict_command, trees.show_command)
_COMMANDS = (*_ON_MODELS, *_ON_TABLES, smooth.convergence_command, smooth.design_command)
_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


@click.group(cls=Commands, commands=_COMMANDS, context_settings=_HELP)
@click.version_option(__version__, prog_name="rdbounds")
def cli() -> None:
    """How well can the best regression tree do on an additive model with n samples?

    \b
    Example:
      rdbounds boolean --beta 1,0.5,0.25 --n 1000
    """


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    cli.main(arguments, prog_name="rdbounds")
