"""`evalops init`."""

import io
import os
import shlex
import tempfile
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from evalops.api.dataset import DatasetSpec
from evalops.cli.data_files import NameOption, SpecSettings, manifest_text, name_for, spec_for, write_new
from evalops.cli.options import open_evidence
from evalops.datasets.ingest import ingest
from evalops.datasets.mapping import content_columns
from evalops.datasets.readers import open_data, read_rows
from evalops.datasets.starter import HEADER_NAMES, guess_checks, guess_fields
from evalops.errors import InputError
from evalops.text import plural, printable

_SAMPLE = 1000
_OPENAI = {"url": "https://api.openai.com/v1", "credential": {"env": "OPENAI_API_KEY"}}


def init(
    file: Annotated[Path, typer.Argument(help="Your cases, in any format that a Dataset takes.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path(),
    name: NameOption = None,
    url: Annotated[str | None, typer.Option(help="An OpenAI-compatible base URL. By default, OpenAI's.")] = None,
    model: Annotated[
        str | None, typer.Option(help="The model to ask. By default, the file's outputs are scored.")
    ] = None,
    settings: SpecSettings = None,
) -> None:
    """Write a Dataset, an Evaluator, a Gate and an EvalRun round your own file of cases."""
    name = name_for(file, name)
    spec = _with_guessed_fields(spec_for(file, settings), file)
    with tempfile.TemporaryDirectory() as scratch, open_data(file) as content:
        evidence = open_evidence(scratch)
        try:
            status = ingest(spec, evidence, content, str(file))
        except InputError as error:
            raise InputError(f"{error}\nGive such settings here as --set fields.input=question") from None
        sample = list(islice(evidence.cases(str(status.digest)), _SAMPLE))
    checks, meaning = guess_checks(sample)
    evaluator: dict[str, Any] = {"checks": checks}
    if not checks:
        evaluator = {"stage": "experimental", "checks": [{"type": "cel", "value": "size(output) > 0"}]}
        meaning = "The cases have no expected answer, so the gate blocks until you write checks and remove `stage`."
    source = {"source": {"file": os.path.relpath(file.absolute(), output.resolve())}}
    dataset = spec.model_dump(exclude_defaults=True) | source
    gate = {
        "requires": {"datasets": [name], "evaluators": [name]},
        "rules": [{"name": "pass-rate", "metric": "passRate", "min": 0.9}],
    }
    documents = [
        manifest_text("Dataset", name, dataset, "`evalops dataset show` on this file shows how the rows were read."),
        manifest_text("Evaluator", name, evaluator, meaning),
        manifest_text("Gate", name, gate, "What a release must show."),
    ]
    target: dict[str, Any] = {"recorded": {}}
    if url or model or not any(case.output for case in sample):
        provider = {"protocol": "openai"} | ({"url": url} if url else _OPENAI)
        documents.append(manifest_text("Provider", "llm", provider, "credential: {env: NAME} names the API key."))
        system = "Reply with the answer alone."
        target = {"model": {"provider": "llm", "name": model or "gpt-4o-mini", "system": system}}
    run = {"datasets": [name], "evaluators": [name], "gates": [name], "target": target}
    documents.append(manifest_text("EvalRun", name, run, "The target is what is being evaluated."))
    manifests = output / f"{name}.evalops.yaml"
    write_new({manifests: io.BytesIO("---\n".join(documents).encode())})
    mapped = "".join(f"; {field} is {column!r}" for field, column in spec.fields.items())
    print(printable(f"Wrote {manifests} for {plural(status.cases or 0, 'case')}{mapped}. {meaning}"))
    key = ", with OPENAI_API_KEY set" if "model" in target and not url else ""
    print(printable(f"Next{key}: evalops run {shlex.quote(str(manifests))}"))


def _with_guessed_fields(spec: DatasetSpec, path: Path) -> DatasetSpec:
    with open_data(path) as file, read_rows(spec, file, str(path), HEADER_NAMES | content_columns(spec.fields)) as rows:
        first = next((row for _, row in rows.numbered), None)
    return spec.model_copy(update={"fields": guess_fields(first, spec.fields)}) if isinstance(first, dict) else spec
