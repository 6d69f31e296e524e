"""Calling the checker, which needs the `verify` extra."""

from functools import partial
from typing import TYPE_CHECKING

from rdbounds._core import InputError, PathLike, require, tracked
from rdbounds.checker.fields import MAX_BYTES, Unreadable

if TYPE_CHECKING:
    from rdbounds.checker.result import Verdict


def verify(path: PathLike, *, progress: bool = False) -> "Verdict":
    """Prove both ends of a saved bracket again, in ball arithmetic and with none of the code that found them.

    Parameters
    ----------
    path : str or path-like
        A file from `save_certificate` or `--certificate`. One that is no certificate raises a ValueError.
    progress : bool
        Show a bar on a terminal.

    Returns
    -------
    Verdict
        `lower` and `upper` are the ends as proved again. `holds` says whether they, and the `published` bounds, are as
        tight as the file claims; if not, `failures` says why. Print it for the statement in words.

    Examples
    --------
    >>> import tempfile
    >>> import rdbounds as rd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     floor = rd.bracket(rd.BooleanModel([1, 0.5, 0.25]), n=1000).save_certificate(f"{folder}/proof.json")
    ...     verdict = rd.verify(f"{folder}/proof.json")
    >>> verdict.holds, round(verdict.lower, 5), round(verdict.upper, 5)
    (True, 0.00806, 0.00806)
    """
    with open(path, "rb") as file:
        return checked(file.read(MAX_BYTES + 1), progress, str(path), "is not a valid certificate")


def checked(data: bytes, progress: bool, name: str, complaint: str) -> "Verdict":
    """`name` and `complaint` begin the error for bytes that cannot be read."""
    require("flint", "verify")
    from rdbounds.checker.verdict import check

    try:
        return check(data, partial(tracked, shown=progress))
    except Unreadable as error:
        raise InputError(name, f"{complaint}: {error}") from None
