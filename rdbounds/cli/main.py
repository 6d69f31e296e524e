"""The `rdbounds` command: its subcommands, and how failures become one line and an exit code."""

import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from rdbounds._core import InputError, MissingExtra, SolverError, printable
from rdbounds.cli import bounds, fit, score, simulate, smooth, trees, verify
from rdbounds.version import __version__

FAILED = 1
BAD_INPUT = 2
#: What a shell reports for a program that Ctrl-C stopped.
INTERRUPTED = 130


class Commands(click.Group):
    """A group of commands that turns each expected failure into one line and an exit code."""

    def invoke(self, ctx: click.Context) -> object:
        """Run the chosen command. Any other error is a bug, and keeps its traceback."""
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            _fail(ctx, error.format_message(), BAD_INPUT)
        except InputError as error:
            _fail(ctx, f"{self._option(ctx, error.argument)} {error.complaint}", BAD_INPUT)
        except MissingExtra as error:
            _fail(ctx, str(error), BAD_INPUT)
        except BrokenPipeError:
            # The reader has gone, as `head` does, and click ends quietly.
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            _fail(ctx, cause, BAD_INPUT)
        except SolverError as error:
            _fail(ctx, str(error), FAILED)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED)

    def _option(self, ctx: click.Context, argument: str) -> str:
        """The option that stands for a Python argument, where the command has one."""
        command = self.get_command(ctx, ctx.invoked_subcommand or "")
        for parameter in command.params if command else ():
            flag = max(parameter.opts, key=len)
            spellings = (parameter.name, flag.removeprefix("--").replace("-", "_"))
            if isinstance(parameter, click.Option) and argument in spellings:
                return flag
        return argument


def _fail(ctx: click.Context, message: str, exit_code: int) -> NoReturn:
    one_line = " ".join(message.split())
    click.echo(f"Error: {printable(one_line)}", err=True)
    ctx.exit(exit_code)


_COMMANDS = (
    bounds.boolean,
    bounds.linear,
    bounds.additive,
    simulate.simulate_command,
    verify.verify_command,
    fit.fit_command,
    trees.predict_command,
    score.score_command,
    trees.show_command,
    smooth.convergence_command,
    smooth.design_command,
)
_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


@click.group(cls=Commands, commands=_COMMANDS, context_settings=_HELP)
@click.version_option(__version__, prog_name="rdbounds")
def cli() -> None:
    """How well can the best possible regression tree do, on a model or on a table?

    The answer is a bracket: a floor that no tree gets under, and the error of a real tree.

    \b
    Examples:
      rdbounds boolean --beta 1,0.5,0.25 --n 1000
      rdbounds additive --model friedman1 --depth 3
      rdbounds fit data.csv --target y --depth 3
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. A character that the output's encoding lacks becomes an escape."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    cli.main(arguments, prog_name="rdbounds")
