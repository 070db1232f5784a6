"""Data files made in memory, and what `ingest` makes of them."""

import io
import json

import pytest

from evalops.api.dataset import DatasetSpec
from evalops.datasets.ingest import scan
from evalops.errors import InputError


def scanned(content, name="cases.jsonl", **spec):
    """The status, and the cases as dictionaries. A list of rows is written as JSON Lines."""
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    blocks = []
    status = scan(DatasetSpec.model_validate({"source": {"file": name}, **spec}), file, name, blocks.append)
    return status, [json.loads(line) for line in b"".join(blocks).split(b"\n") if line]


def cases(content, name="cases.jsonl", **spec):
    return scanned(content, name, **spec)[1]


def without_ids(content, name="cases.jsonl", **spec):
    return [{key: value for key, value in case.items() if key != "id"} for case in cases(content, name, **spec)]


def refusal(content, name="cases.jsonl", **spec):
    with pytest.raises(InputError) as raised:
        scanned(content, name, **spec)
    assert str(raised.value).startswith(name)
    return str(raised.value)


def workbook(edit=None, **sheets):
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        if edit:
            edit(sheet)
    return file.getvalue()


def parquet(rows, **options):
    import pyarrow
    import pyarrow.parquet

    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows) if isinstance(rows, list) else rows, file, **options)
    return file.getvalue()
