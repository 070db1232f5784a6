"""The time and memory of reading a dataset, by format and size, against only parsing the same rows."""

import csv
import json
import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import EVALOPS, cost_of

SIZES = (1, 10_000, 100_000, 1_000_000)
MAX_MEBIBYTES = 256
# The plainest way to get each format's rows in Python, with no mapping, ids, digest or storing.
PARSERS = {
    "jsonl": "import json\nfor line in open('cases.jsonl', 'rb'): json.loads(line)",
    "csv": "import csv\nfor row in csv.DictReader(open('cases.csv', newline='')): pass",
    "parquet": "import pyarrow.parquet as p\nfor b in p.ParquetFile('cases.parquet').iter_batches(512): b.to_pylist()",
}


def rows(count: int) -> Iterator[dict[str, str]]:
    for n in range(count):
        question = f"Order {n} had {n % 97} items at {n % 89} dollars each, and {n % 7} came back. What is the refund?"
        yield {"id": f"case-{n}", "input": question, "expected": str(n % 7 * (n % 89))}


def write(folder: Path, count: int) -> None:
    import pyarrow
    from pyarrow import parquet

    with (folder / "cases.jsonl").open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows(count))
    with (folder / "cases.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(next(rows(1))))
        writer.writeheader()
        writer.writerows(rows(count))
    # One row group, as pandas writes it, which is the hardest for a reader's memory.
    parquet.write_table(pyarrow.Table.from_pylist(list(rows(count))), folder / "cases.parquet")


def main() -> None:
    start: dict[str, tuple[float, float]] = {}
    too_large = False
    print("format      cases   CPU s  us a case  x parsing   MiB")
    for count in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            # In a process of its own, because a child's peak memory starts at its parent's.
            writer = multiprocessing.Process(target=write, args=(folder, count))
            writer.start()
            writer.join()
            for form, parser in PARSERS.items():
                ours = cost_of([EVALOPS, "dataset", "show", f"cases.{form}"], folder)
                bare = cost_of([sys.executable, "-c", parser], folder)
                our_start, bare_start = start.setdefault(form, (ours.cpu, bare.cpu))
                cpu = ours.cpu - our_start
                rates = f"{cpu / count * 1e6:10.1f} {cpu / (bare.cpu - bare_start):10.1f}" if count >= 100_000 else ""
                print(f"{form:7} {count:9,} {ours.cpu:7.2f} {rates:21} {ours.mebibytes:5.0f}", flush=True)
                too_large |= ours.mebibytes >= MAX_MEBIBYTES
    if too_large:
        sys.exit(f"missed: a million cases must be read in under {MAX_MEBIBYTES} MiB")


if __name__ == "__main__":
    main()
