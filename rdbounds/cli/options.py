"""Declaring the options that commands share, and refusing those that do not go together."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

FILE = click.Path(dir_okay=False, path_type=Path)

Command = TypeVar("Command", bound=Callable[..., Any])


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several options as one decorator, in the order given."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def overwrites(output: Path | None, *inputs: Any) -> bool:
    """Whether the output is one of these paths or open files. An option that was not given matches nothing."""
    names = (given if isinstance(given, str | Path) else getattr(given, "name", None) for given in inputs)
    return output is not None and any(
        os.path.realpath(name) == os.path.realpath(output) for name in names if isinstance(name, str | Path)
    )


def refuse(given: dict[str, Any], keys: tuple[str, ...], why: str) -> None:
    for key in keys:
        if given[key] is not None:
            raise click.UsageError(f"--{key.replace('_', '-')} {why}")
