import pytest

from evalops.api.run import EvalRun
from evalops.controller.workers import chores
from evalops.errors import InputError
from evalops.store import open_store
from evalops.store.evidence import Evidence
from tests.project import evaluation


@pytest.mark.parametrize(("evaluators", "result_bytes"), [(1, 200), (4, 260)])
def test_a_run_too_large_for_a_worker_to_conclude_never_starts(tmp_path, evaluators, result_bytes):
    evidence = Evidence(open_store(str(tmp_path)), "team")
    names = [f"check-{n}" for n in range(evaluators)]
    rows = [{"input": f"q{n}", "expected": "a", "output": "a"} for n in range(3)]
    dataset, check, gate, run = evaluation(rows, evaluators=names)
    others = [gate, *(check | {"metadata": {"name": name}} for name in names)]
    read = chores.read_dataset(evidence, chores.vet(evidence, dataset), None, None, "")
    ready = {"type": "Ready", "status": "True", "reason": "Read", "message": "", "lastTransitionTime": ""}
    dataset["status"] = read.dump() | {"observedGeneration": 1, "conditions": [ready | {"observedGeneration": 1}]}
    known = chores.Known(evidence, {(each["kind"], each["metadata"]["name"]): each for each in (dataset, *others)})
    asked = EvalRun.model_validate(run | {"metadata": {"name": "candidate", "uid": "one"}})

    with pytest.raises(InputError, match=r"limited to 2 results.*workers\.memory"):
        chores.start(known, asked, {}, 3 * result_bytes - 1)
    assert evidence.run("one").plan() is None
    assert chores.start(known, asked, {}, 3 * result_bytes) is None
    assert evidence.run("one").plan().results == 3
