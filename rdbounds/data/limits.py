"""The limits on a table's size, which hold after it is unpacked too."""

import os
import stat

from rdbounds._core import InputError, PathLike

MAX_BYTES = 4_000_000_000
MAX_COLUMNS = 2000
#: A gzip file or a workbook may always unpack to this many bytes.
ALWAYS_UNPACKED = 500_000_000
#: Beyond that, it may unpack to this many times its own size. Real tables stay far below it.
MAX_EXPANSION = 100


def file_size(path: PathLike) -> int:
    """The number of bytes in a regular file that is within the limit. Any other is refused."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(os.fspath(path), "must be a regular file, or - for standard input")
    check_size(os.fspath(path), status.st_size)
    return status.st_size


def check_size(source: str, size: int) -> None:
    """Refuse a table that is known to take at least `size` bytes, if that is too many."""
    if size > MAX_BYTES:
        limit = f"{MAX_BYTES / 1e9:g} GB"
        raise InputError(source, f"is too large: a table may take at most {limit}, once unpacked")


def check_unpacked(source: str, size: int, packed_size: int) -> None:
    """Refuse a packed file that has unpacked to `size` bytes so far, if that is too many."""
    check_size(source, size)
    if size > max(ALWAYS_UNPACKED, MAX_EXPANSION * packed_size):
        limit = f"{ALWAYS_UNPACKED / 1e6:g} MB and over {MAX_EXPANSION} times its size"
        advice = f"a plain CSV file may have up to {MAX_BYTES / 1e9:g} GB"
        raise InputError(source, f"is too large: it unpacks to over {limit}; {advice}")


def check_columns(source: str, count: int) -> None:
    """Refuse a table with too many columns."""
    if count > MAX_COLUMNS:
        raise InputError(source, f"must have at most {MAX_COLUMNS:,} columns; it has {count:,}")
