import io
import json
import random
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
        ("a.json", b"[" + b"{}," * count + b"{}]"),
        ("a.csv", b"no input\n" + b"a\n" * count),
        ("a.parquet", parquet(pyarrow.table({"other": pyarrow.nulls(count)}))),
    ):
        assert "may have 5,000,000 rows" in refusal(content, name)


def test_only_the_rows_of_an_array_count_as_rows(monkeypatch):
    chance = random.Random(4)
    texts = ("".join(chance.choices('{}"\\é', k=chance.randrange(3000))) for _ in range(400))
    rows = [{"input": [{"text": text}, {}]} for text in texts]
    monkeypatch.setattr(limits, "MAX_ROWS", len(rows))
    assert scanned(json.dumps(rows), "a.json")[0].cases == len(rows)
    assert "rows, empty ones included" in refusal(json.dumps([{}, *rows]), "a.json")  # and not for its empty row


def test_a_compressed_bomb_is_refused():
    assert "it expands to over 128 MiB" in refusal(zstandard.compress(b"\n" * limits.MIB) * 10_000, "a.jsonl.zst")


def test_yaml_aliases_cannot_multiply_a_case():
    levels = "".join(f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12))
    assert "with its aliases written out" in refusal(f"- input: &l0 lol\n{levels}", "a.yaml")
    assert "no earlier anchor" in refusal("- input: &self [*self]\n", "a.yaml")


def test_yaml_aliases_cannot_multiply_a_file_however_long_it_goes_on():
    rows = f"- input: &a [{'x, ' * 1000}]\n- input: &b [{'*a, ' * 60}]\n" + "- input: *b\n" * 300
    assert "it expands to over" in refusal(rows + "# padding\n" * 100_000, "a.yaml")


def test_parquet_lists_are_measured_before_they_are_read():
    import pyarrow

    def one_list(items):
        column = pyarrow.ListArray.from_arrays([0, len(items)], items)
        return parquet(pyarrow.table({"input": column}), compression="zstd", store_schema=False)

    for items in (pyarrow.repeat(0, 5_000_000), pyarrow.DictionaryArray.from_arrays([0] * 200, ["x" * 4_000_000])):
        assert "it expands to over" in refusal(one_list(items), "a.parquet")


def test_parquet_with_many_texts_in_lists_and_maps_is_read():
    import pyarrow

    texts = [random.Random(n).randbytes(100).hex() for n in range(2000)]
    pairs = pyarrow.array([[(text, text), ("b", None)] for text in texts], pyarrow.map_("string", "string"))
    table = pyarrow.table({"input": [[{"role": "user", "content": text}] * 3 for text in texts], "context": pairs})
    last = cases(parquet(table), "a.parquet")[-1]
    assert (last["input"][2]["content"], last["context"]) == (texts[-1], {texts[-1]: texts[-1], "b": None})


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
