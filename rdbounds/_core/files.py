"""Reading users' text files, and writing ours so that a failed run leaves the old file whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    """Yield a scratch path with the same suffix, which takes the place of `path` once the block succeeds.

    A file that is replaced keeps its permissions, and until then only this user can open the scratch file.
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(os.fspath(path), "cannot be written: its folder does not exist")
    if target.exists() and not target.is_file():
        raise InputError(os.fspath(path), "cannot be written: it is not a regular file")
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
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    if new.stat().st_gid == status.st_gid:
        # This takes the access lists too, and the times, which must be the new file's own.
        shutil.copystat(old, new)
        os.utime(new)
    else:
        # The new file's group gets no more than its members had as outsiders.
        new.chmod(status.st_mode & (0o707 | (status.st_mode & 0o007) << 3))


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
