import yaml

from tests.project import ROOT


def test_the_committed_crds_are_those_of_the_models(project):
    assert project.cli("crds", "--output", "crds").code == 0
    generated, committed = (
        {file.name: file.read_text() for file in folder.iterdir()}
        for folder in (project.folder / "crds", ROOT / "crds")
    )
    assert generated == committed, "run `make crds`"
    assert (ROOT / "charts/evalops/crds").resolve() == (ROOT / "crds").resolve()


def undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        if not field.get("description") and f"{path}.{name}".split(".")[1:] != ["metadata"]:
            yield f"{path}.{name}"
        yield from undescribed(field, f"{path}.{name}")
    for inner in ("items", "additionalProperties"):
        yield from undescribed(schema[inner], path) if inner in schema else ()


def test_every_field_is_described_and_no_object_starts_ready(project):
    for crd in yaml.safe_load_all(project.cli("crds").out):
        schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        assert list(undescribed(schema, crd["spec"]["names"]["kind"])) == []
        assert schema["properties"]["status"]["default"]["observedGeneration"] == -1
