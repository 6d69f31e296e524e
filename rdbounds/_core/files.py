"""Reading users' text files, and writing ours so that a failed run leaves the old file whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rdbounds._core.errors import InputError

PathLike = str | os.PathLike[str]


def decode(data: bytes, source: str) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(source, f"is not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def read_text(path: PathLike) -> str:
    return decode(Path(path).read_bytes(), os.fspath(path))


def check_folder(argument: str, path: PathLike) -> None:
    """Refuse, before any work is done, an output whose folder does not exist."""
    if not Path(path).resolve().parent.is_dir():
        raise InputError(argument, f"must be in a folder that exists; got {os.fspath(path)!r}")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes the place of `path` once the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(os.fspath(path), "cannot be written: its folder does not exist")
    if target.exists() and not target.is_file():
        raise InputError(os.fspath(path), "cannot be written: it is not a regular file")
    scratch = target.with_name(f".{target.stem}.{os.getpid()}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
