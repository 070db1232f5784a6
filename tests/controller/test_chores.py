import pytest

from evalops.api.run import EvalRun
from evalops.controller.workers import chores
from evalops.errors import InputError
from evalops.store import open_store
from evalops.store.evidence import Evidence
from tests.project import evaluation


def test_a_run_too_large_for_a_worker_to_conclude_never_starts(tmp_path):
    evidence = Evidence(open_store(str(tmp_path)), "team")
    dataset, *others, run = evaluation([{"input": f"q{n}", "expected": "a", "output": "a"} for n in range(3)])
    read = chores.read_dataset(evidence, chores.vet(evidence, dataset), None, None, "")
    ready = {"type": "Ready", "status": "True", "reason": "Read", "message": "", "lastTransitionTime": ""}
    dataset["status"] = read.dump() | {"observedGeneration": 1, "conditions": [ready | {"observedGeneration": 1}]}
    known = chores.Known(evidence, {(each["kind"], each["metadata"]["name"]): each for each in (dataset, *others)})
    asked = EvalRun.model_validate(run | {"metadata": {"name": "candidate", "uid": "one"}})

    with pytest.raises(InputError, match=r"limited to 2 results.*workers\.memory"):
        chores.start(known, asked, {}, 2 * chores.CONCLUSION_BYTES)
    assert evidence.run("one").plan() is None
    assert chores.start(known, asked, {}, 3 * chores.CONCLUSION_BYTES) is None
    assert evidence.run("one").plan().results == 3
