"""The rows of a CSV file, which may be packed with gzip or come on standard input."""

import gzip
import io
import os
import sys
import tempfile
import zlib
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice
from typing import Any, TextIO

from rdbounds._core import InputError, PathLike
from rdbounds.data import limits
from rdbounds.data.cells import Style
from rdbounds.data.grid import Fitted, Grid
from rdbounds.data.layout import find_layout, split, table_separator

#: This text stands for standard input, in place of a path.
STANDARD_INPUT = "-"
#: The layout is found from so much of the file.
_HEAD_CHARACTERS = 200_000
_CHUNK_BYTES = 1 << 20
#: A longer standard input waits in a temporary file, and not in memory.
_MOST_BYTES_HELD = 100_000_000
_BYTE_ORDER_MARK = "\ufeff"


def read_csv(path: PathLike, style: Style, fitted: Fitted | None) -> Grid:
    """Read the whole file. Its separator, decimal mark and header are found unless given.

    `style` has what the user gave. For rows to predict, `fitted` says how the tree's own table was
    written, which settles what this file leaves in doubt.
    """
    encoding = _checked_encoding(style.encoding)
    try:
        with io.TextIOWrapper(_open_bytes(path, style.source), encoding) as file:
            return _read_lines(file, style, fitted)
    except UnicodeError:
        raise InputError(
            style.source,
            f"is not {encoding} text; name its encoding with --encoding, such as cp1252 or utf-16. "
            "Only a file whose name ends in .gz, .xlsx or .parquet is read as anything but text",
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(style.source, f"is not a gzip file, or is damaged: {error}") from None


def _checked_encoding(name: str | None) -> str:
    """The encoding that the user named, if Python reads text in it, or UTF-8 if none is named."""
    if name is None:
        return "UTF-8"
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, TypeError, ValueError):
        rule = "must name a text encoding, such as utf-8, cp1252, latin-1 or utf-16"
        raise InputError("encoding", f"{rule}; got {name!r}") from None
    return name


def _open_bytes(path: PathLike, source: str) -> Any:
    """A stream of the table's bytes. They are counted first, which is far quicker than reading."""
    if path == STANDARD_INPUT:
        return _standard_input(source)
    size = limits.file_size(path)
    if not os.fspath(path).lower().endswith(".gz"):
        return open(path, "rb")
    with gzip.open(path) as unpacked:
        while unpacked.read(_CHUNK_BYTES):
            limits.check_unpacked(source, unpacked.tell(), size)
    return gzip.open(path)


def _standard_input(source: str) -> Any:
    """A copy of all that is on standard input."""
    stream = getattr(sys.stdin, "buffer", None)
    if stream is None:
        raise InputError(source, "is not open")
    with suppress(OSError):  # A pipe has no size, and is read up to the limit.
        limits.check_size(source, os.fstat(stream.fileno()).st_size)
    with ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.SpooledTemporaryFile(_MOST_BYTES_HELD))
        while chunk := stream.read(_CHUNK_BYTES):
            copy.write(chunk)
            limits.check_size(source, copy.tell())
        copy.seek(0)
        on_failure.pop_all()
    return copy


def _read_lines(file: TextIO, style: Style, fitted: Fitted | None) -> Grid:
    """Find the layout from the first lines, and then store the rows below the header."""
    given_row = style.header_row or 1
    usual_mark = fitted.decimal if fitted else None
    lines = file.readlines(_HEAD_CHARACTERS)
    if lines:
        lines[0] = lines[0].removeprefix(_BYTE_ORDER_MARK)
    sep = table_separator(lines[given_row - 1 :], style.source, style.sep)
    # Where decimal commas are likely, 1.234 is as doubtful as 1,234.
    expects_commas = sep == ";" or (usual_mark == "," and sep != ",")
    suspect_marks = ",." if expects_commas else ","
    with closing(split(chain(lines, file), sep, style.source)) as reader:
        head = list(islice(reader, max(len(lines), given_row)))
        grid = Grid(find_layout(head, style, suspect_marks, usual_mark), style, fitted)
        grid.fill(head, reader)
    return grid
