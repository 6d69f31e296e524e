"""A Parquet file as a pandas frame, whose columns keep their types."""

from contextlib import suppress
from typing import Any

from rdbounds._core import InputError, PathLike, require
from rdbounds.data import limits

#: A cell is counted as at least one float.
_CELL_BYTES = 8
#: Texts are measured at most this many rows at a time.
_BATCH_ROWS = 256


def read_parquet(path: PathLike, source: str) -> Any:
    """The file's rows, numbered from 1. An index that pandas saved is a column if it has a name."""
    arrow = require("pyarrow", "files")
    parquet = require("pyarrow.parquet", "files")
    limits.file_size(path)
    with open(path, "rb") as stream:
        try:
            file = parquet.ParquetFile(stream, page_checksum_verification=True)
            limits.check_columns(source, len(file.schema_arrow))
            _check_unpacked_size(file, source)
            frame = _with_bytes_as_text(file.read()).to_pandas(date_as_object=False)
        except InputError:
            raise
        except (arrow.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(source, f"is not a Parquet file, or is damaged: {error}") from None
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(named)
    return frame.set_axis(range(1, len(frame) + 1))


def _with_bytes_as_text(table: Any) -> Any:
    """The table with its columns of UTF-8 bytes as text, since some programs store text so."""
    import pyarrow as arrow

    for j, field in enumerate(table.schema):
        if field.type in (arrow.binary(), arrow.large_binary()):
            with suppress(arrow.ArrowInvalid):
                table = table.set_column(j, field.name, table[j].cast(arrow.large_string()))
    return table


def _check_unpacked_size(file: Any, source: str) -> None:
    """Refuse a file whose cells would take too much room, without holding them all.

    The file states how many cells it has. It may store a repeated text only once, so the texts
    have to be measured.
    """
    groups = [file.metadata.row_group(k) for k in range(file.num_row_groups)]
    size = 0
    text_columns = []
    for j, column in enumerate(file.schema):
        cells = sum(group.column(j).num_values for group in groups)
        size += cells * max(_CELL_BYTES, column.length)
        if column.physical_type == "BYTE_ARRAY":
            text_columns.append(column.path)
    limits.check_size(source, size)
    limits.check_size(source, sum(group.total_byte_size for group in groups))
    if not text_columns or not groups:
        return
    # No row is larger than its group as that is stored, so no batch is larger than the limit.
    largest_row = max(1, *(group.total_byte_size for group in groups))
    batch_rows = min(_BATCH_ROWS, limits.MAX_BYTES // largest_row)
    for batch in file.iter_batches(batch_rows, columns=text_columns, use_threads=False):
        # A category stays packed in memory, and its codes are counted already.
        size += sum(cells.nbytes for cells in batch.columns if not hasattr(cells, "dictionary"))
        limits.check_size(source, size)
