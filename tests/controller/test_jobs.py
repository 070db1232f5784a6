import pytest

from evalops.api.execution import Resources
from evalops.controller.pods.sidecars import merged_resources
from evalops.controller.pods.troubles import most_failures
from evalops.errors import InputError

DEFAULTS = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}}


def test_a_default_gives_way_to_what_the_run_asks_for():
    wanted = Resources(requests={"memory": "2Gi"}, limits={"cpu": 0.05, "example.com/gpu": 1})
    assert merged_resources(DEFAULTS, wanted) == {
        "requests": {"cpu": 0.05, "memory": "2Gi"},
        "limits": {"cpu": 0.05, "memory": "2Gi", "example.com/gpu": 1},
    }


@pytest.mark.parametrize("amount", ["lots", "2GB", "", "NaN", "Infinity"])
def test_an_amount_that_is_none_is_named(amount):
    with pytest.raises(InputError, match=r"spec\.execution\.resources: memory"):
        merged_resources(DEFAULTS, Resources(requests={"memory": amount}))


def failed_pod(shard, exit_code, conditions=()):
    status = {
        "phase": "Failed",
        "conditions": [{"type": kind, "status": "True"} for kind in conditions],
        "containerStatuses": [{"state": {"terminated": {"exitCode": exit_code}}}],
    }
    return {"metadata": {"annotations": {"batch.kubernetes.io/job-completion-index": str(shard)}}, "status": status}


def test_retries_are_counted_by_shard_and_disruptions_cost_none():
    pods = [failed_pod(0, 1), failed_pod(0, 137), failed_pod(1, 1)]
    disrupted = [failed_pod(1, 143), failed_pod(1, 143), failed_pod(0, 137, ["DisruptionTarget"])]
    assert most_failures(pods + disrupted) == 2
    assert most_failures(disrupted) == 0
