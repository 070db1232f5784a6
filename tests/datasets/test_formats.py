import csv
import datetime
import decimal
import gzip
import io
import json
import random

import pytest
import yaml
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from evalops.errors import InputError
from tests.datasets.files import cases, parquet, refusal, scanned, without_ids, workbook

TABLE = [
    ["id", "input", "expected", "risk"],
    ["007", '他说："请问怎么退款？"\n好的; 谢谢, 再见', "NA", "high"],
    ["2", "    indented", "no", "low"],
]
ROWS = [dict(zip(TABLE[0], row, strict=True)) for row in TABLE[1:]]


def delimited(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(table)
    return text.getvalue()


CSV = delimited(TABLE)
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
SAVED = {
    "plain.csv": lambda: CSV,
    "bom.CSV": lambda: CSV.encode("utf-8-sig"),
    "gbk.csv": lambda: CSV.encode("gbk"),
    "unicode-text.tsv": lambda: delimited(TABLE, delimiter="\t").encode("utf-16"),
    "semicolons.csv": lambda: "sep=;\n" + delimited(TABLE, delimiter=";"),
    "titles.csv": lambda: delimited([["Refund cases"], ["By", "QA"], [], ["Case", "Input", "", ""], *TABLE, [""] * 4]),
    "headers.csv": lambda: delimited([[" ID", "Input ", "EXPECTED", "Risk Level"], *TABLE[1:]]),
    "joined.csv": lambda: delimited([*TABLE[:2], [], TABLE[0], TABLE[2]], lineterminator="\r\n"),
    "cases.csv.gz": lambda: gzip.compress(CSV.encode()[:30]) + gzip.compress(CSV.encode()[30:]),
    "cases.jsonl.zst": lambda: zstandard.compress(LINES.encode()),
    "powershell.jsonl": lambda: LINES.encode("utf-16"),
    "bom.jsonl": lambda: ("\n" + LINES.replace("}\n", "}\r\n \r\n")).encode("utf-8-sig"),
    "pasted.jsonl": lambda: "```jsonl\n# refunds\n" + LINES.replace("}\n", "},\n// checked\n") + "```",
    "pasted.json": lambda: "```json\n// refunds\n[" + LINES.replace("}\n", "}, // it's \"fine\n") + "]\n```\n",
    "levels.csv": lambda: CSV.replace("high", "High.").replace("low", "low。"),
    "lines.json": lambda: LINES,
    "array.jsonl": lambda: json.dumps([dict(reversed(row.items())) for row in ROWS], indent=2),
    "wrapped.json": lambda: json.dumps({"version": 2, "cases": ROWS}),
    "cases.yml": lambda: yaml.safe_dump(ROWS).replace("'007'", "007").replace("'no'", "no"),
    "documents.yaml": lambda: yaml.safe_dump_all(ROWS),
    "cases.xlsx": lambda: workbook(Notes=[["Ask QA"]], Cases=[[], ["", "Refunds"], *(["", *row] for row in TABLE)]),
    "cases.parquet": lambda: parquet(ROWS),
    "sha256-of-lines": lambda: gzip.compress(LINES.encode()),
    "sha256-of-parquet": lambda: parquet(ROWS),
    "sha256-of-xlsx": lambda: workbook(Cases=TABLE),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_the_cases_gives_the_same_cases_and_digest(name):
    status, read = scanned(SAVED[name](), name)
    assert read == ROWS
    assert status.digest == scanned(ROWS)[0].digest


TEXTS = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from('",;\t\r\n 中é'), min_size=1).filter(
    str.strip
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4), st.sampled_from(",;\t"), st.data())
def test_any_text_comes_back_as_written(pairs, delimiter, data):
    rows = [{"input": question, "expected": answer} for question, answer in pairs]
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    table = delimited([("input", "expected"), *pairs], delimiter=delimiter)
    assert without_ids(table.encode(encoding), "cases.csv") == rows
    assert without_ids(json.dumps(rows, ensure_ascii=False).encode(encoding), "cases.json") == rows
    assert without_ids(yaml.safe_dump(rows, default_style='"'), "cases.yaml") == rows


@pytest.mark.parametrize(
    "name", ["plain.csv", "cases.jsonl.zst", "array.jsonl", "cases.yml", "cases.xlsx", "cases.parquet"]
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name):
    content, chance = SAVED[name](), random.Random(name)
    content, refused = content.encode() if isinstance(content, str) else content, 0
    for _ in range(150):
        start = chance.randrange(len(content))
        damaged = content[:start] + chance.randbytes(2) + content[start + chance.choice([0, 2, 2, 9999]) :]
        try:
            scanned(damaged, name)
        except InputError:
            refused += 1
    assert refused > 30


def test_a_json_array_is_read_across_its_buffers():
    rows = [{"input": 'é\\"' * (number * 37 % 900), "expected": [number, True, None, 1.5]} for number in range(400)]
    text = json.dumps(rows, indent=1)
    assert without_ids(text, "cases.json") == rows
    broken = text[:-300] + text[-300:].replace("true", "True")
    assert f"line {text.count(chr(10), 0, text.rindex('true')) + 1}: this is not JSON" in refusal(broken, "cases.json")


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "cp1252"])
def test_an_encoding_is_found_from_far_down_a_file(encoding):
    last = "Ça coûte 5 € – déjà payé" if encoding == "cp1252" else "请问怎么退款"
    status, read = scanned(("input\n" + "a plain question\n" * 20_000 + last).encode(encoding), "cases.csv")
    assert read[-1]["input"] == last
    assert status.encoding == {"utf-8": None, "gbk": "gb18030", "cp1252": "cp1252"}[encoding]


def test_a_rarer_encoding_is_offered_and_not_guessed():
    content = "input\nПривет, как дела\n".replace(",", "").encode("cp1251")
    assert "encoding: cp1251" in refusal(content, "cases.csv")
    assert cases(content, "cases.csv", encoding="cp1251")[0]["input"] == "Привет как дела"


def test_an_empty_cell_is_no_value_but_an_empty_output_is_an_answer():
    assert without_ids("input,expected,risk,output,note\nq, ,,,\n", "cases.csv") == [{"input": "q", "output": ""}]


def test_spaces_after_separators_are_padding_if_the_header_has_them():
    assert without_ids('input, expected\nq, "a, b"\n', "cases.csv") == [{"input": "q", "expected": "a, b"}]


def test_a_table_with_no_header_or_quoting_is_described_by_options():
    text = '"Hi" she said, twice\t3\nplain\t4\n'
    assert "quoting: false" in refusal(text, "cases.tsv")
    assert "set columns" in refusal(text, "cases.tsv", quoting=False)
    assert without_ids(text, "cases.tsv", quoting=False, columns=["input", "expected"]) == [
        {"input": '"Hi" she said, twice', "expected": "3"},
        {"input": "plain", "expected": "4"},
    ]


def test_a_cell_that_says_input_is_not_taken_for_the_header():
    assert "line 2: the row has no input" in refusal("question,kind\na,other\nb,input\nc,other\n", "cases.csv")


def test_excel_values_are_the_text_that_people_see():
    values = [42, 0.1 + 0.2, 1e-7, True, datetime.date(2027, 1, 2), datetime.datetime(2027, 1, 2, 3, 4), "a\r\nb"]  # noqa: DTZ001
    read = cases(workbook(Cases=[["input"], *([value] for value in values)]), "cases.xlsx")
    texts = ["42", "0.3", "0.0000001", "TRUE", "2027-01-02", "2027-01-02 03:04:00", "a\r\nb"]
    assert [case["input"] for case in read] == texts


def test_a_risk_merged_down_rows_belongs_to_each():
    rows = [[], ["", "input", "risk"], ["", "a"], ["", "b"], ["", "c"]]
    content = workbook(lambda sheet: sheet.merge_range("C3:C4", "critical"), Cases=rows)
    assert [case.get("risk") for case in cases(content, "cases.xlsx")] == ["critical", "critical", None]


def test_of_several_sheets_of_cases_one_must_be_named():
    content = workbook(Old=[["input"], ["a"]], New=[[], [], ["input", "risk"], ["b", "low"], ["c", "3"]])
    assert "Set `sheet`" in refusal(content, "cases.xlsx")
    assert without_ids(content, "cases.xlsx", sheet="Old") == [{"input": "a"}]
    assert "sheet 'New', row 5: risk" in refusal(content, "cases.xlsx", sheet="New")
    assert "there is no sheet 'Next'" in refusal(content, "cases.xlsx", sheet="Next")


def test_a_formula_gives_its_saved_result_and_must_have_one():
    def with_result(result):
        return workbook(lambda sheet: sheet.write_formula("A2", "=6*7", None, result), Cases=[["input"]])

    assert without_ids(with_result(42), "cases.xlsx") == [{"input": "42"}]
    assert "cell A2 holds a formula with no saved result" in refusal(with_result(""), "cases.xlsx")


def test_parquet_values_become_what_json_has():
    row = {"input": [{"role": "user", "content": "hi"}], "output": b"bytes", "latency": float("nan")}
    row |= {"expected": decimal.Decimal("1.10"), "day": datetime.date(2027, 1, 2)}
    assert without_ids(parquet([row]), "cases.parquet") == [
        {"input": row["input"], "output": "bytes", "expected": "1.10", "metadata": {"day": "2027-01-02"}}
    ]


def test_yaml_retypes_only_what_json_would():
    text = """
- &base {id: 1.10, input: [007, NA, no, on, 1:30, 2027-01-02, 0x1F, 1_000, "5", !!str 6], risk: high}
- {<<: *base, id: 2, input: [5, 1.50, -1e3, true, null], expected: True}
"""
    assert cases(text, "cases.yaml") == [
        {
            "id": "1.10",
            "input": ["007", "NA", "no", "on", "1:30", "2027-01-02", "0x1F", "1_000", "5", "6"],
            "risk": "high",
        },
        {"id": "2", "input": [5, 1.5, -1000.0, True, None], "expected": "True", "risk": "high"},
    ]


def test_rows_that_share_an_anchor_do_not_share_their_other_columns():
    text = "- {input: a, metadata: &m {by: qa}, context: &c {}, note: one, plan: x}\n"
    text += "- {input: b, metadata: *m, context: *c}"
    first, second = without_ids(text, "cases.yaml", fields={"context.plan": "plan"})
    assert (first["metadata"], first["context"]) == ({"by": "qa", "note": "one"}, {"plan": "x"})
    assert second == {"input": "b", "metadata": {"by": "qa"}}


def test_a_commented_row_is_left_out_wherever_a_buffer_ends():
    for length in range(65_505, 65_530):
        text = f'[{{"input": "{"x" * length}"}},\n// {{"input": "old"}},\n{{"input": "new"}}]'
        assert [case["input"][:3] for case in cases(text, "cases.json")] == ["xxx", "new"]


@pytest.mark.parametrize("fence", ["```", "```json", "```json "])
def test_a_row_on_the_line_of_a_fence_is_never_lost(fence):
    text = fence + '{"input": "a"}\n{"input": "b"}\n```'
    assert [case["input"] for case in cases(text, "cases.json")] == ["a", "b"]
    assert "line 1: this is not JSON" in refusal(text, "cases.jsonl")


def test_nan_from_pandas_is_no_value():
    assert without_ids('{"input": "q", "expected": NaN}\n') == [{"input": "q"}]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "input,expected\nWell, yes,no\n", "line 2: the row has 3 cells and the table has 2 columns"),
        ("a.csv", 'input,expected\n"two\nlines",a\nbroken\n', "line 4: the row has 1 cell"),
        ("a.csv", 'input,expected\n"open,a\nb,c\n', "line 2: a cell opens with a quotation mark"),
        ("a.csv", "input,input\na,b\n", "two columns are named 'input'"),
        ("a.csv", "input,expected\n", "it holds no cases"),
        ("a.csv", "```csv\ninput\na\n```\n", "code fence"),
        ("a.jsonl", "", "the file is empty"),
        ("a.jsonl", '{"input": "a"}\n\n{"input": "b\n', "line 3: this is not JSON"),
        ("a.jsonl", b'{"input": "a"}\n{"input": "caf\xe9"}\n', "line 2: this is not valid text"),
        ("a.jsonl", "version https://git-lfs.example/spec/v1\n", "git lfs pull"),
        ("a.json", '[{"input": "a"},\n{"input": "b"}', "may be cut off"),
        ("a.json", '[{"input": "a"}]\n[{"input": "b"}]', "line 2: something follows the array"),
        ("a.json", "[]", "it holds no cases"),
        ("a.yaml", "- input: a\n  input: b\n", "line 2: 'input' is set twice"),
        ("a.yaml", "- input: a: b\n", "line 1: broken YAML"),
        ("a.yaml", "- input:\xa0a\n", "no-break space"),
        ("a.yaml", "- input: !!python/object:os.system x\n", "is not read"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        ("a.xlsx", "input\na\n", "cannot be read as an xlsx workbook"),
        ("a.txt", "input\na\n", "set the Dataset's `format`"),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)[:-4], "cut off"),
        ("a.jsonl.zst", zstandard.compress(LINES.encode()) + zstandard.compress(LINES.encode())[:-9], "cut off"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(name, content, words):
    assert words in refusal(content, name)
