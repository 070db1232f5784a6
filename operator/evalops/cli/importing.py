"""`evalops import`."""

import io
import sys
import tempfile
from pathlib import Path
from typing import IO, Annotated

import msgspec
import typer

from evalops.cli.data_files import NameOption, manifest_text, name_for, spec_for, write_new
from evalops.datasets.ingest import scan
from evalops.datasets.promptfoo.suites import convert
from evalops.errors import InputError
from evalops.text import plural, printable

importing = typer.Typer(help="Convert another tool's tests.", no_args_is_help=True)


@importing.command()
def promptfoo(
    file: Annotated[Path, typer.Argument(help="A promptfooconfig.yaml, or tests in CSV, YAML or JSON.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path(),
    name: NameOption = None,
    partial: Annotated[bool, typer.Option("--partial", help="Let cases run that lack some of their test.")] = False,
) -> None:
    """Write promptfoo's tests as a Dataset whose cases carry their own checks, and an Evaluator that applies them."""
    name = name_for(file, name)
    data, manifests = output / f"{name}.cases.jsonl", output / f"{name}.evalops.yaml"
    dataset = {"lineage": f"Imported from promptfoo's {file.name}.", "source": {"file": data.name}}
    documents = (
        manifest_text("Dataset", name, dataset, "A test's vars are its input: write {{ input.NAME }} in a prompt."),
        manifest_text("Evaluator", name, {"checks": [{"type": "fromCase"}]}, "Applies each case's own checks."),
    )
    with tempfile.TemporaryFile() as lines:
        checks, incomplete = _write_cases(file, lines, partial)
        status = scan(spec_for(data, ["format=jsonl"]), lines, f"the tests of {file}", lambda _: None)
        write_new({data: lines, manifests: io.BytesIO("---\n".join(documents).encode())})
    print(printable(f"Wrote {plural(status.cases or 0, 'case')} with {plural(checks, 'check')} to {data}"))
    print(printable(f"Wrote Dataset and Evaluator {name} to {manifests}. Prompts and providers go in an EvalRun."))
    if incomplete:
        fate = "They run all the same" if partial else "They are drafted and do not run; finish them, or use --partial"
        print(f"Incomplete: {plural(incomplete, 'case')}. {fate}.")


def _write_cases(tests: Path, lines: IO[bytes], partial: bool) -> tuple[int, int]:
    """Gives the number of checks, and of incomplete cases."""
    checks, incomplete = 0, 0
    for converted in convert(tests):
        row = converted.row
        checks += len(row.get("checks", ()))
        for what in converted.left_out:
            print(printable(f"{converted.place}: not carried over: {what}"), file=sys.stderr)
        if converted.left_out:
            incomplete += 1
            row["metadata"] = row.get("metadata", {}) | {"notCarriedOver": converted.left_out}
            if not partial:  # with fewer checks it could pass where promptfoo failed it
                row["state"] = "drafted"
        lines.write(msgspec.json.encode(row) + b"\n")
    if not lines.tell():
        raise InputError(f"{tests}: it holds no cases; add a test with `vars` or `assert`")
    return checks, incomplete
