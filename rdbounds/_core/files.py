"""Reading users' text files, and writing ours so that a failed run leaves the old file whole."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rdbounds._core.errors import InputError

PathLike = str | os.PathLike[str]


def read_text(file: PathLike | BinaryIO, limit: int, name: str | None = None) -> str:
    """The text of a UTF-8 file or stream of at most `limit` bytes.

    Errors call the file `name`, or else by its path.
    """
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as stream:
            return read_text(stream, limit, name or os.fspath(file))
    name = name or "the file"
    too_large = InputError(name, f"must be a file of at most {limit / 1e6:,g} MB")
    with suppress(OSError):  # A pipe has no size, and is read up to the limit.
        if os.fstat(file.fileno()).st_size > limit:
            raise too_large
    data = file.read(limit + 1)
    if len(data) > limit:
        raise too_large
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            name, f"is not UTF-8 text (byte {error.start}); save it as UTF-8"
        ) from None


def check_folder(argument: str, path: PathLike) -> Path:
    """Where an output will go, once links are followed. Call it before the work is done.

    It refuses a path that could not be written, which it finds out by making a nameless file there.
    """
    target = _destination(argument, path)
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        complaint = f"must be in a folder that can be written to; got {os.fspath(path)!r}"
        raise InputError(argument, f"{complaint} ({error.strerror})") from None
    return target


def _destination(argument: str, path: PathLike) -> Path:
    """The path once links are followed, if a regular file is there or could be."""
    target = Path(os.path.realpath(path))
    if any(map(os.path.islink, (target, *target.parents))):
        raise InputError(argument, f"cannot be written: {os.fspath(path)!r} is a loop of links")
    if not target.parent.is_dir():
        raise InputError(argument, f"must be in a folder that exists; got {os.fspath(path)!r}")
    if target.exists() and not target.is_file():
        raise InputError(argument, f"cannot be written: {os.fspath(path)!r} is not a regular file")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` once the block succeeds.

    A file that is replaced keeps its permissions, and until then only this user can open the
    scratch file.
    """
    target = _destination("the output", path)
    scratch = target.with_name(f".rdbounds-{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise InputError(os.fspath(path), f"cannot be written: {error.strerror}") from None
    try:
        yield scratch
        if target.exists():
            _copy_access(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    """Give the new file the old one's owner, group and permissions, as far as this user may."""
    status = old.stat()
    with suppress(OSError, AttributeError):  # Windows has no chown.
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    if new.stat().st_gid == status.st_gid:
        # This takes the access lists too, and the times, which must be the new file's own.
        shutil.copystat(old, new)
        os.utime(new)
    else:
        # The new file's group gets no more than its members had as outsiders.
        outsiders = status.st_mode & 0o007
        new.chmod(status.st_mode & (0o707 | outsiders << 3))


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text. An old file is replaced only once the new one is whole."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
