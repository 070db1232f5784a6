"""Parquet, a few rows at a time."""

import io
from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow
from pyarrow import parquet

from evalops.datasets import limits
from evalops.datasets.readers.rows import Reading, Rows

_BATCH_BYTES = 32 * limits.MIB
_BATCH_ROWS = 512
_VALUE_BYTES = 8
_USUAL_EXPANSION = 50


def read(reading: Reading) -> Rows:
    return Rows(enumerate(_rows(reading), 1), "row")


def _rows(reading: Reading) -> Iterator[dict[str, Any]]:
    packed = reading.file.seek(0, io.SEEK_END)
    try:
        file = parquet.ParquetFile(reading.file, buffer_size=1 << 16, pre_buffer=False)
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        if sum(group.num_rows for group in groups) > limits.MAX_ROWS:
            raise ValueError(limits.TOO_MANY)
        chunks = [[group.column(number) for number in range(group.num_columns)] for group in groups]
        limits.check_expansion(sum(_size(chunk) for columns in chunks for chunk in columns), packed)
        schema = _with_text(file.schema_arrow)
        for number, group in enumerate(groups):
            row_bytes = sum(_largest_share(chunk, max(group.num_rows, 1)) for chunk in chunks[number])
            rows = max(1, min(_BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 1)))
            for batch in file.iter_batches(rows, row_groups=[number], use_threads=False):
                values = (batch if schema is None else batch.cast(schema)).to_pylist(maps_as_pydicts="strict")
                # As JSON has them: dates and decimals are text, and NaN is no value.
                yield from msgspec.json.decode(msgspec.json.encode(values, enc_hook=str))
    except (pyarrow.ArrowException, OSError, KeyError, OverflowError, TypeError) as error:
        raise ValueError(f"it cannot be read as Parquet ({str(error).strip()}); export it again") from None


def _size(chunk: Any) -> int:
    """A run of equal values takes no room in the file, and some in memory."""
    return int(max(chunk.total_uncompressed_size, chunk.num_values))


def _largest_share(chunk: Any, rows: int) -> int:
    """An estimate of what one row takes of a column. Every row may refer to the largest value of its dictionary."""
    share = (chunk.total_uncompressed_size + _VALUE_BYTES * chunk.num_values) // rows
    if chunk.has_dictionary_page and chunk.physical_type == "BYTE_ARRAY":
        expansion = chunk.total_uncompressed_size / max(chunk.total_compressed_size, 1)
        dictionary = (chunk.data_page_offset - chunk.dictionary_page_offset) * expansion
        # Past what text compresses to, the dictionary may be nearly all of the column.
        share += chunk.total_uncompressed_size if expansion > _USUAL_EXPANSION else dictionary
    return int(share)


def _with_text(schema: Any) -> Any:
    """The schema with text for bytes, as older writers store it, or None if there are none."""
    if len(set(schema.names)) < len(schema.names):
        raise ValueError("two columns have the same name; rename one")
    is_bytes = (pyarrow.binary(), pyarrow.large_binary())
    text = pyarrow.schema(field.with_type(pyarrow.string()) if field.type in is_bytes else field for field in schema)
    return None if text.equals(schema) else text
