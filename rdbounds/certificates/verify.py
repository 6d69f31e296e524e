"""Calling the checker, which needs the `verify` extra."""

from functools import partial
from typing import TYPE_CHECKING

from rdbounds._core import InputError, PathLike, checks, require, tracked
from rdbounds.checker.fields import MAX_BYTES, Unreadable

if TYPE_CHECKING:
    from rdbounds.checker.result import Verdict


def verify(path: PathLike, *, effort: float = 1.0, progress: bool = False) -> "Verdict":
    """Prove both ends of a saved bracket again, with none of the code that found them.

    The work is limited by the file's size. An end that would take more is reported as not proved.

    Parameters
    ----------
    path : str or path-like
        A file from `save_certificate` or `--certificate`. One that is not a certificate raises a
        ValueError.
    effort : float, default 1
        The limit on time and memory, as a multiple of the usual one.
    progress : bool
        Show a bar on a terminal.

    Returns
    -------
    Verdict
        `lower` and `upper` are the ends as proved again. `holds` says whether they, and the
        `published` bounds, are as tight as the file claims; if not, `failures` says why.
        `statement` says in words what was proved, and is what printing the verdict shows.

    Examples
    --------
    >>> import tempfile
    >>> import rdbounds as rd
    >>> bracket = rd.bracket(rd.BooleanModel([1, 0.5, 0.25]), n=1000)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     floor = bracket.save_certificate(f"{folder}/proof.json")
    ...     verdict = rd.verify(f"{folder}/proof.json")
    >>> verdict.holds, round(verdict.lower, 5), round(verdict.upper, 5)
    (True, 0.00806, 0.00806)
    """
    effort = checks.number("effort", effort, 0, above=True)
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    return checked(data, progress, str(path), "is not a valid certificate", effort)


def checked(
    data: bytes, progress: bool, name: str, complaint: str, effort: float = 1.0
) -> "Verdict":
    """The verdict on a file's bytes. `name` and `complaint` begin the error if it is unreadable."""
    require("flint", "verify")
    from rdbounds.checker.verdict import check

    try:
        return check(data, partial(tracked, shown=progress), effort)
    except Unreadable as error:
        raise InputError(name, f"{complaint}: {error}") from None
