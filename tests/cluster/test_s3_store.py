import json
import time

import pytest

from tests.cluster import lifecycle
from tests.cluster.bucket import Bucket
from tests.cluster.evaluations import COUNTING_MODEL, definitions, done_at_least, ended, model_run, provider, report_of
from tests.project import manifest
from tests.s3_server import BUCKET, KEYS

OUTAGE_SECONDS = 30
ROWS = [{"id": n, "input": f"q{n}", "expected": f"q{n - n % 7 // 6}"} for n in range(200)]
KEY = "team/cases 2027+1.jsonl"


@pytest.fixture
def bucket(cluster, tmp_path):
    (tmp_path / "weed").mkdir()
    server = Bucket(cluster.backend, tmp_path / "weed")
    server.start()
    yield server
    server.stop()


@pytest.fixture
def use_s3(system, images, bucket):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3-keys"}, "stringData": KEYS}
    values = {"url": f"s3://{BUCKET}/store", "endpoint": bucket.endpoint, "existingSecret": "s3-keys"}

    def switch():
        system.apply(secret)
        settings = [f"--set-string=store.s3.{name}={value}" for name, value in (values | {"region": "eu-1"}).items()]
        system.helm("upgrade", lifecycle.RELEASE, lifecycle.CHART, "--reuse-values", "--force-conflicts", *settings)
        system.kubectl("rollout", "status", "deployment/evalops", "--timeout=150s")

    yield switch
    lifecycle.install_chart(images)
    system.kubectl("delete", "secret", "s3-keys", "--ignore-not-found")


def private_bucket(bucket):
    def key(name):
        return {"secretKeyRef": {"name": "bucket", "key": name}}

    return [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bucket"}, "stringData": KEYS},
        manifest(
            "Provider",
            "bucket",
            protocol="s3",
            url=f"{bucket.endpoint}/{BUCKET}",
            credential=key("AWS_SECRET_ACCESS_KEY"),
            s3={"accessKeyId": key("AWS_ACCESS_KEY_ID")},
            egress=[{"to": [{"ipBlock": {"cidr": f"{bucket.address}/32"}}], "ports": [{"port": bucket.port}]}],
        ),
    ]


@pytest.mark.disruptive
def test_a_run_on_s3_equals_one_on_a_volume_despite_an_outage(kube, serve, project, bucket, use_s3):
    def results(name):
        assert ended(kube, name)["status"]["phase"] == "Completed"
        found = project.results(name, "-n", kube.namespace)
        return sorted((each["caseId"], each["output"], each["outcome"]) for each in found)

    model = serve(COUNTING_MODEL)
    kube.apply(*definitions(ROWS), provider(model.url), model_run("on-volume", "0"))
    expected, digest = results("on-volume"), kube.get("dataset", "cases")["status"]["digest"]
    assert {outcome for *_, outcome in expected} == {"passed", "failed"}
    kube.kubectl("delete", "evalrun/on-volume", "dataset/cases")

    bucket.put(KEY, "\n".join(map(json.dumps, ROWS)))
    bucket.put("second", "A new server is slow to take its second object.")
    use_s3()
    dataset = manifest("Dataset", "cases", source={"object": {"provider": "bucket", "path": KEY}})
    kube.apply(*private_bucket(bucket), dataset, model_run("on-s3", "0.2", concurrency=4, shards=2))
    assert done_at_least(kube, "on-s3", 1)["status"]["progress"]["done"] < len(ROWS)
    bucket.stop()
    time.sleep(OUTAGE_SECONDS)
    assert kube.get("evalrun", "on-s3")["status"]["phase"] == "Running"
    bucket.start()
    assert results("on-s3") == expected
    assert kube.get("dataset", "cases")["status"]["digest"] == digest
    assert set(report_of(model)["calls"]["0.2"].values()) == {1}
