"""Parquet, a few rows at a time."""

import io
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow
from pyarrow import parquet

from evalops.datasets import limits
from evalops.datasets.readers.rows import Reading, RowError, Rows

_BATCH_BYTES = 32 * limits.MIB
_BATCH_ROWS = 512
_ITEM_BYTES = 32  # what an item of a list takes once it is read
_ROW_BYTES = 8 * limits.MAX_CASE_BYTES  # values take more room here than in a case
_PLAIN_TYPES = frozenset((pyarrow.string(), pyarrow.large_string(), pyarrow.int64(), pyarrow.bool_()))
_USUAL_EXPANSION = 50
_USUAL_PAGE_BYTES = limits.MIB


def read(reading: Reading) -> Rows:
    return Rows(enumerate(_rows(reading), 1), "row")


def _rows(reading: Reading) -> Iterator[dict[str, Any]]:
    packed = reading.file.seek(0, io.SEEK_END)
    try:
        file = parquet.ParquetFile(reading.file, buffer_size=1 << 16, pre_buffer=False)
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        if sum(group.num_rows for group in groups) > limits.MAX_ROWS:
            raise ValueError(limits.TOO_MANY)
        sizes = [_size(reading, file, number) for number in range(len(groups))]
        limits.check_expansion(sum(sizes), packed)
        schema, read = _with_text(file.schema_arrow), 0
        for number, (group, size) in enumerate(zip(groups, sizes, strict=True)):
            _limit_rows(sum(chunk.total_uncompressed_size for chunk in _chunks(group)), read, group.num_rows)
            row_bytes = size // max(group.num_rows, 1) + sum(map(_largest_shared, _chunks(group)))
            rows = max(1, min(_BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 1)))
            for batch in file.iter_batches(rows, row_groups=[number], use_threads=False):
                _limit_rows(batch.nbytes, read, batch.num_rows)
                yield from _values(batch if schema is None else batch.cast(schema))
                read += batch.num_rows
    except (pyarrow.ArrowException, OSError, KeyError, OverflowError, TypeError) as error:
        raise ValueError(f"it cannot be read as Parquet ({str(error).strip()}); export it again") from None


def _values(batch: Any) -> Iterator[dict[str, Any]]:
    """As JSON has them: dates and decimals are text, and NaN is no value."""
    is_plain = _PLAIN_TYPES.issuperset(batch.schema.types)
    step = max(1, batch.num_rows * limits.MIB // max(batch.nbytes, 1))
    for start in range(0, batch.num_rows, step):
        values = batch.slice(start, step).to_pylist(maps_as_pydicts="strict")
        yield from values if is_plain else msgspec.json.decode(msgspec.json.encode(values, enc_hook=str))


def _chunks(group: Any) -> list[Any]:
    return [group.column(number) for number in range(group.num_columns)]


def _limit_rows(size: int, before: int, rows: int) -> None:
    """Rows so large that one must be past the limit for a case are refused before they take the memory."""
    if size > _ROW_BYTES * max(rows, 1):
        raise RowError(f"row {before + 1}" + (f" to {before + rows}" if rows > 1 else ""), limits.TOO_LARGE)


def _size(reading: Reading, file: Any, number: int) -> int:
    """Of a row group. A run of equal values takes no room in the file, and some in memory."""
    group, size = file.metadata.row_group(number), 0
    for chunk in _chunks(group):
        own, items = max(chunk.total_uncompressed_size, chunk.num_values), chunk.num_values - group.num_rows
        # Smaller batches cannot help where one row's list repeats a long text, so that is measured.
        if _ITEM_BYTES * items + own <= _BATCH_BYTES and items * _largest_shared(chunk) > limits.FREE_BYTES:
            own = max(own, _text_in_lists(reading, file, number, chunk))
        size += own + _ITEM_BYTES * items
    return size


def _text_in_lists(reading: Reading, file: Any, number: int, chunk: Any) -> int:
    from pyarrow import compute

    if not chunk.has_dictionary_page:
        return 0
    column = [chunk.path_in_schema]
    shared = parquet.ParquetFile(reading.file, metadata=file.metadata, read_dictionary=column, pre_buffer=False)
    size = 0
    for values in shared.read_row_group(number, column, use_threads=False).column(0).chunks:
        while pyarrow.types.is_nested(values.type):
            values = values.field(0) if pyarrow.types.is_struct(values.type) else values.values
        if pyarrow.types.is_dictionary(values.type):
            size += compute.sum(compute.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    return size


def _largest_shared(chunk: Any) -> int:
    """An estimate of the longest text that any number of values may refer to, or begin with."""
    if "DELTA_BYTE_ARRAY" in chunk.encodings:
        return min(int(chunk.total_uncompressed_size), _USUAL_PAGE_BYTES)
    if not chunk.has_dictionary_page or chunk.physical_type != "BYTE_ARRAY":
        return 0
    expansion = chunk.total_uncompressed_size / max(chunk.total_compressed_size, 1)
    if expansion > _USUAL_EXPANSION:  # past what text compresses to, the dictionary may be nearly all of the column
        return int(chunk.total_uncompressed_size)
    return int((chunk.data_page_offset - chunk.dictionary_page_offset) * expansion)


def _with_text(schema: Any) -> Any:
    """The schema with text for bytes, as older writers store it, or None if there are none."""
    if len(set(schema.names)) < len(schema.names):
        raise ValueError("two columns have the same name; rename one")
    is_bytes = (pyarrow.binary(), pyarrow.large_binary())
    text = pyarrow.schema(field.with_type(pyarrow.string()) if field.type in is_bytes else field for field in schema)
    return None if text.equals(schema) else text
