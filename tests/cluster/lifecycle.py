"""Bring the cluster up to date with the checkout, or remove it. Callers of `up` and `down` hold `locked("cluster")`."""

import json
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.cluster import backends
from tests.cluster.images import build_image
from tests.cluster.kube import Kube
from tests.cluster.machine import KUBECONFIG, ROOT, STATE, TOOL_PATH, HarnessError, UnavailableError, locked, say

RELEASE = "evalops"
CHART = ROOT / "charts/evalops"
CRDS = ROOT / "crds"
DOCKERFILES = {"operator": "operator/Dockerfile", "runner": "runner_image/Dockerfile"}


@dataclass(frozen=True)
class Cluster:
    backend: backends.Kind | backends.Node
    images: dict[str, str]


def install():
    """The backend, with its programs installed."""
    backend = backends.choose()
    with locked("tools"):
        backend.install()
    return backend


def up():
    backend = install()
    STATE.mkdir(exist_ok=True)
    backend.start()
    (STATE / "env").write_text(
        f'export KUBECONFIG={shlex.quote(str(KUBECONFIG))} PATH={shlex.quote(TOOL_PATH)}:"$PATH"\n'
    )
    with ThreadPoolExecutor() as pool:
        builds = {
            name: pool.submit(build_image, backend, ROOT, f"evalops-{name}", dockerfile=dockerfile)
            for name, dockerfile in DOCKERFILES.items()
        }
        Kube().create_namespace()
        backend.offer_volume()
        images = {name: build.result() for name, build in builds.items()}
    (STATE / "images.json").write_text(json.dumps(images, indent=2) + "\n")
    install_chart(images)
    return Cluster(backend, images)


def as_left():
    """The cluster as the last `up` left it."""
    return Cluster(backends.choose(), json.loads((STATE / "images.json").read_text()))


def down():
    try:
        backends.choose().stop()
    except UnavailableError as reason:
        say(f"Nothing to remove: {reason}")
    shutil.rmtree(STATE, ignore_errors=True)


def install_chart(images):
    """Install or upgrade the release, undoing what a test changed in it, and wait for the operator."""
    say(f"Installing {CHART.relative_to(ROOT)}")
    kube = Kube()
    # Helm never upgrades CRDs.
    kube.kubectl("apply", "--server-side", "--force-conflicts", "--filename", CRDS)
    kube.kubectl("wait", "--for=condition=Established", "--filename", CRDS)
    values = [f"--set-string={name}.image={image}" for name, image in images.items()]
    kube.helm("upgrade", "--install", RELEASE, CHART, "--force-conflicts", "--history-max=3", *values)
    # A pod that is backing off would take minutes to notice a fix that does not replace it.
    if crashing := _crashing_pods(kube):
        kube.kubectl("delete", "pod", *crashing)
    kube.until(lambda: _rolled_out(kube), "the operator to become ready", timeout=120)


def _crashing_pods(kube):
    return [
        pod["metadata"]["name"]
        for pod in kube.items("pods")
        if "deletionTimestamp" not in pod["metadata"]
        and any(
            container["restartCount"] and "running" not in container["state"]
            for container in pod["status"].get("containerStatuses", [])
        )
    ]


def _rolled_out(kube):
    if crashing := _crashing_pods(kube):
        raise HarnessError(f"{', '.join(crashing)} keeps exiting\n{kube.dump()}")
    report = kube.kubectl("rollout", "status", "deployments,statefulsets", "--timeout=3s", check=False)
    return report.returncode == 0
