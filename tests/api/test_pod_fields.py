"""A `container` target's fields, and those of a run and a policy that shape its pod."""

import yaml

from evalops.api.run import EvalRun
from evalops.controller.pods.jobs import run_job
from evalops.controller.policies.enforcement import Claims, constrained
from evalops.controller.policies.rules import rules_of
from evalops.controller.settings import Settings
from tests.gates.runs import plan_of, result
from tests.manual.objects import whole_chart
from tests.project import manifest


def chart_settings():
    (operator,) = (body for body in yaml.safe_load_all(whole_chart()) if body and body["kind"] == "Deployment")
    env = {each["name"]: each.get("value") for each in operator["spec"]["template"]["spec"]["containers"][0]["env"]}
    return Settings.model_validate_json(env["EVALOPS_SETTINGS"])


def test_they_reach_the_pod():
    container = {
        "image": "agent:1",
        "command": ["serve", "--strict"],
        "env": [{"name": "MODE", "value": "strict"}],
        "resources": {"requests": {"cpu": "300m"}, "limits": {"memory": "3Gi"}},
    }
    execution = {"pod": {"nodeSelector": {"disk": "ssd"}, "imagePullSecrets": [{"name": "login"}]}}
    plan = plan_of([result("a", {"check": "P"})], target={"container": container}, execution=execution)
    toleration = {"key": "evals", "operator": "Exists"}
    forced = {"nodeSelector": {"pool": "evals"}, "tolerations": [toleration], "labels": {"queue": "evals"}}
    policy = rules_of([manifest("EvalPolicy", "team", pod=forced, allow={"secrets": ["login"]})])

    asked = run_job(EvalRun(metadata=plan.run, spec=plan.spec), plan, chart_settings())
    job = constrained(asked, policy, Claims("runner"))
    template = job["spec"]["template"]
    pod = template["spec"]
    assert (pod["nodeSelector"], pod["tolerations"]) == ({"disk": "ssd", "pool": "evals"}, [toleration])
    assert pod["imagePullSecrets"] == [{"name": "login"}]
    assert job["metadata"]["labels"]["queue"] == template["metadata"]["labels"]["queue"] == "evals"
    (target,) = (each for each in pod["initContainers"] if each["image"] == "agent:1")
    assert (target["command"], container["env"][0] in target["env"]) == (["serve", "--strict"], True)
    assert (target["resources"]["requests"]["cpu"], target["resources"]["limits"]["memory"]) == ("300m", "3Gi")
