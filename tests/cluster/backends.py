"""The two ways to run a cluster: kind where Docker works, else kube-node. Both have the same methods."""

import ipaddress
import json
import os
import shutil
import sys
import tarfile
import tempfile
import threading
from pathlib import Path

from tests.cluster.kube import UID, Kube
from tests.cluster.machine import KIND_TOOLS, KUBECONFIG, ROOT, UnavailableError, environment, run, say, succeeds

KUBE_NODE = ROOT / "tests/cluster/kube-node"
NODE_STATE = Path(os.environ.get("KUBE_NODE_STATE", "/var/lib/kube-node"))


def choose():
    """The backend that EVALOPS_CLUSTER names, else the one that this machine can run."""
    named = os.environ.get("EVALOPS_CLUSTER")
    if named not in (None, "", "kind", "node"):
        raise ValueError(f"EVALOPS_CLUSTER is {named!r}: use kind or node")
    if named == "kind" or (not named and not NODE_STATE.exists() and succeeds("docker", "info")):
        return Kind()
    needs = {
        "root": os.geteuid() == 0,
        "cgroup v1": Path("/sys/fs/cgroup/memory").is_dir(),
        "apt-get": shutil.which("apt-get"),
        "micromamba": installed("micromamba") or installed("kubelet"),
    }
    if missing := [name for name, met in needs.items() if not met]:
        raise UnavailableError(f"no cluster can run here: kind needs Docker, and kube-node lacks {', '.join(missing)}")
    return Node()


def installed(program):
    return shutil.which(program, path=environment()["PATH"])


def arguments(build_args):
    return [f"--build-arg={name}={value}" for name, value in build_args.items()]


class Kind:
    name = "evalops"

    def install(self):
        if not all(map(installed, ("kind", "kubectl", "helm", "weed"))) and installed("micromamba"):
            say(f"Installing kind, kubectl, helm and weed in {KIND_TOOLS}")
            packages = ("kubernetes-kind", "kubernetes-client=1.34", "kubernetes-helm>=4", "seaweedfs")
            run("micromamba", "create", "-qy", "-p", KIND_TOOLS, "-c", "conda-forge", *packages)
        if missing := [program for program in ("kind", "kubectl", "helm") if not installed(program)]:
            raise UnavailableError(f"no cluster can run here: install {', '.join(missing)}, or micromamba to get them")

    def start(self):
        exported = succeeds("kind", "export", "kubeconfig", "--name", self.name, "--kubeconfig", KUBECONFIG)
        if not (exported and Kube().answers()):
            say("Starting kind")
            self.stop()
            run("kind", "create", "cluster", "--name", self.name, "--kubeconfig", KUBECONFIG, "--wait", "180s")

    def stop(self):
        if installed("kind"):
            run("kind", "delete", "cluster", "--name", self.name, "--kubeconfig", KUBECONFIG)

    def offer_volume(self):
        """kind's default StorageClass provisions its own."""

    def has_image(self, image):
        on_node = succeeds("docker", "exec", f"{self.name}-control-plane", "crictl", "inspecti", image)
        return on_node and succeeds("docker", "image", "inspect", image)

    def build(self, image, context, dockerfile, build_args):
        run("docker", "build", "--tag", image, "--file", dockerfile, *arguments(build_args), context)

    def load(self, image):
        run("kind", "load", "docker-image", "--name", self.name, image)

    def host(self):
        """An address of this machine that pods can reach, and the prefix of a command that listens there."""
        if sys.platform != "linux":
            raise UnavailableError("kind's pods can reach a process of this machine on Linux only")
        (network,) = json.loads(run("docker", "network", "inspect", "kind").stdout)
        gateways = [subnet["Gateway"] for subnet in network["IPAM"]["Config"] if subnet.get("Gateway")]
        return next(gateway for gateway in gateways if ipaddress.ip_address(gateway).version == 4), []


class Node:
    _one_at_a_time = threading.Lock()  # images are built side by side

    def install(self):
        run(KUBE_NODE, "install")

    def start(self):
        admin = NODE_STATE / "admin.conf"
        if admin.exists():
            shutil.copy(admin, KUBECONFIG)
        if not (admin.exists() and Kube().answers()):
            say("Starting kube-node")
            run(KUBE_NODE, "up")
            shutil.copy(admin, KUBECONFIG)

    def stop(self):
        run(KUBE_NODE, "down")

    def offer_volume(self):
        """Keep one empty volume free for the next claim, since the node has no provisioner."""
        kube = Kube()
        if any("claimRef" not in volume["spec"] for volume in kube.items("persistentvolumes")):
            return
        folder = Path(tempfile.mkdtemp(prefix="volume-", dir=NODE_STATE))
        os.chown(folder, UID, UID)  # fsGroup does not apply to a hostPath
        storage_class = {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
            "provisioner": "kubernetes.io/no-provisioner",
        }
        volume = {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": f"volume-{folder.stat().st_ino}"},
            "spec": {
                "storageClassName": "standard",
                "capacity": {"storage": "1Ti"},
                "accessModes": ["ReadWriteOnce"],
                "hostPath": {"path": str(folder)},
            },
        }
        kube.apply(storage_class, volume)

    def has_image(self, image):
        return image in run(KUBE_NODE, "ctr", "images", "list", "--quiet").stdout.split()

    def build(self, image, context, dockerfile, build_args):
        with self._one_at_a_time:
            run(KUBE_NODE, "base-image")
        # The machine's certificates let pip through a proxy that the base image does not trust.
        trust = ("--volume", "/etc/ssl/certs:/etc/ssl/certs:ro")
        options = ("--isolation", "chroot", "--layers", "--pull-never", *trust)
        values = arguments({"BASE": "localhost/python-base"} | build_args)
        run("buildah", "build", *options, *values, "--tag", image, "--file", dockerfile, context)

    def load(self, image):
        """Import only the layers that the node lacks: the dependencies are most of an image, and seldom change."""
        layout = NODE_STATE / "images" / image.split(":")[0]
        layout.mkdir(parents=True, exist_ok=True)
        (layout / "index.json").unlink(missing_ok=True)
        run("buildah", "push", "--quiet", "--disable-compression", image, f"oci:{layout}:{image}")
        present = set(run(KUBE_NODE, "ctr", "content", "list", "--quiet").stdout.split())
        with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
            with tarfile.open(archive.name, "w") as tar:
                blobs = [blob for blob in layout.glob("blobs/sha256/*") if f"sha256:{blob.name}" not in present]
                for file in (layout / "oci-layout", layout / "index.json", *blobs):
                    tar.add(file, file.relative_to(layout))
            run(KUBE_NODE, "load", archive.name)

    def host(self):
        """An address of this machine that pods can reach, and the prefix of a command that listens there."""
        return "10.200.0.1", [str(KUBE_NODE), "exec"]
