import io
import zipfile

import pytest
import zstandard

from evalops.datasets import limits
from tests.datasets.files import cases, parquet, refusal, scanned, workbook

FORMS = {
    "a.jsonl": '{"input": %s}\n',
    "a.json": '[{"input": %s}]',
    "a.yaml": "- input: %s\n",
    "a.csv": "input\n%s\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_a_case_may_be_large_up_to_a_limit(name):
    assert len(cases(FORMS[name] % f'"{"x" * 2_000_000}"', name)[0]["input"]) == 2_000_000
    assert "a case may take 8 MiB" in refusal(FORMS[name] % f'"{"x" * (limits.MAX_CASE_BYTES + 1)}"', name)


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.yaml"])
def test_a_case_may_be_nested_up_to_a_limit(name):
    def nested(depth):
        return FORMS[name] % ("[" * depth + "]" * depth)

    assert scanned(nested(limits.MAX_DEPTH - 1), name)[0].cases == 1
    for depth in (limits.MAX_DEPTH, 900):
        assert "line 1: a case may be nested 64 levels" in refusal(nested(depth), name)
    assert "nest" in refusal(nested(100_000), name)


def test_too_many_rows_are_refused_before_any_is_converted():
    import pyarrow

    count = limits.MAX_ROWS + 100
    for name, content in (
        ("a.jsonl", b"{}\n" * count),
        ("a.csv", b"no input\n" + b"a\n" * count),
        ("a.parquet", parquet(pyarrow.table({"other": pyarrow.nulls(count)}))),
    ):
        assert "may have 5,000,000 rows" in refusal(content, name)


def test_a_compressed_bomb_is_refused():
    assert "it expands to over 128 MiB" in refusal(zstandard.compress(b"\n" * limits.MIB) * 10_000, "a.jsonl.zst")


def test_yaml_aliases_cannot_multiply_a_case():
    levels = "".join(f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12))
    assert "with its aliases written out" in refusal(f"- input: &l0 lol\n{levels}", "a.yaml")
    assert "no earlier anchor" in refusal("- input: &self [*self]\n", "a.yaml")


def test_many_rows_cannot_share_one_large_value():
    import pyarrow

    large = "x" * 4_000_000
    column = pyarrow.DictionaryArray.from_arrays([0] * 100_000, [large])
    shared = parquet(pyarrow.table({"input": column}), compression="zstd", store_schema=False)
    assert "it expands to over" in refusal(shared, "a.parquet")


def test_a_workbook_is_measured_before_it_is_loaded():
    stray = workbook(lambda sheet: sheet.write("CA1000000", "x"), Cases=[["input"], ["a"]])
    assert "column CA and row 1,000,000" in refusal(stray, "a.xlsx")
    file = io.BytesIO(workbook(Cases=[["input"], ["a"]]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", bytes(limits.MAX_WORKBOOK_BYTES))
    assert "a workbook may unpack to 256 MiB" in refusal(file.getvalue(), "a.xlsx")
