import asyncio
from types import SimpleNamespace

import pytest

from evalops.api.targets import ContainerTarget, Target
from evalops.gateway.identity import Runner
from evalops.gateway.images import confirm_image, digest_in
from evalops.store import open_store
from evalops.store.evidence import Evidence

ONE, OTHER = (f"sha256:{digit * 64}" for digit in "12")


@pytest.mark.parametrize("prefix", ["", "docker://", "registry.example:5000/a/b@", "docker-pullable://a:1@"])
def test_each_runtimes_form_gives_the_digest(prefix):
    assert digest_in(prefix + ONE) == ONE


@pytest.mark.parametrize(("reference", "reasons"), [("agent:1", ["ImageChanged"]), (f"agent@{ONE}", [])])
def test_shards_must_have_pulled_one_image(tmp_path, reference, reasons):
    endings, pulled = [], {"first": ONE, "second": OTHER}
    plan = SimpleNamespace(spec=SimpleNamespace(target=Target(container=ContainerTarget(image=reference))))
    evidence = Evidence(open_store(str(tmp_path)), "team").run("uid")
    run = SimpleNamespace(evidence=evidence, confirmed={}, ledger=SimpleNamespace(plan=plan, end=endings.append))

    async def pod_of(runner):
        return {"status": {"initContainerStatuses": [{"name": "target", "imageID": f"agent@{pulled[runner.pod]}"}]}}

    for shard, pod in enumerate(pulled):
        asyncio.run(confirm_image(SimpleNamespace(pod_of=pod_of), Runner("team", "run", "uid", shard, pod), run))
    assert (evidence.image().digest, [ending.reason for ending in endings]) == (ONE, reasons)
