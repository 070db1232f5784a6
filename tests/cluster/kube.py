"""kubectl and helm, aimed at one namespace of the test cluster."""

import json
from dataclasses import dataclass
from pathlib import Path

from tests.cluster.machine import poll, run, succeeds

SYSTEM_NAMESPACE = "evalops-system"
UID = 65532
PATIENCE = 150  # seconds. It ends a wait that is stuck, and says nothing of speed


@dataclass(frozen=True)
class Kube:
    namespace: str = SYSTEM_NAMESPACE

    def kubectl(self, *args, stdin=None, check=True):
        """The finished process. Unless `check` is false, a failure raises with kubectl's output."""
        return run("kubectl", "--namespace", self.namespace, *args, stdin=stdin, check=check)

    def helm(self, *args, check=True):
        return run("helm", "--namespace", self.namespace, *args, check=check)

    def answers(self):
        return succeeds("kubectl", "get", "--raw", "/readyz", "--request-timeout=20s")

    def create_namespace(self):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace, "labels": labels}})
        # No pod is admitted until this exists.
        self.wait("serviceaccount", "default")

    def apply(self, *manifests, check=True):
        """Apply YAML text, dicts, and Paths of files or folders."""
        paths = [f"--filename={manifest}" for manifest in manifests if isinstance(manifest, Path)]
        texts = [m if isinstance(m, str) else json.dumps(m) for m in manifests if not isinstance(m, Path)]
        # The leading comment stops kubectl from reading the whole stream as JSON.
        stream = "\n---\n".join(["# YAML", *texts])
        return self.kubectl("apply", *paths, *(["--filename=-"] if texts else []), stdin=stream, check=check)

    def get(self, kind, name):
        """The object, or None if there is none."""
        return json.loads(self.kubectl("get", kind, name, "--output=json", "--ignore-not-found").stdout or "null")

    def items(self, kind, selector=""):
        return json.loads(self.kubectl("get", kind, f"--selector={selector}", "--output=json").stdout)["items"]

    def until(self, probe, what, timeout=PATIENCE):
        """The first true value of `probe()`. On time-out, the error shows the state of the cluster."""
        return poll(probe, what, timeout, self.dump)

    def wait(self, kind, name, predicate=bool, timeout=PATIENCE):
        """The object, once it exists and satisfies `predicate`. A field that is still missing counts as not yet."""

        def probe():
            found = self.get(kind, name)
            try:
                return found if found and predicate(found) else None
            except (KeyError, IndexError):
                return None

        def explain():
            return f"Last seen: {json.dumps(self.get(kind, name), indent=1)}\n{self.dump()}"

        return poll(probe, f"{kind}/{name} in {self.namespace}", timeout, explain)

    def dump(self):
        """Pods, events and logs of this namespace and the operator's."""
        sections = []
        for kube in dict.fromkeys([self, Kube()]):
            pods = kube.kubectl("get", "pods", "--output=name", check=False).stdout.split()
            commands = [
                ("get", "pods,jobs,persistentvolumeclaims"),
                ("get", "events", "--sort-by=.metadata.creationTimestamp"),
                *(("logs", pod, "--all-containers", "--tail=60") for pod in pods[:8]),
            ]
            for command in commands:
                done = kube.kubectl(*command, check=False)
                lines = (done.stdout + done.stderr).splitlines()[-60:]
                sections += [f"--- kubectl -n {kube.namespace} {' '.join(command)}", *lines]
        return "\n".join(sections)


def condition(obj, name):
    """An object's status condition of this type, or an empty dict."""
    return next((found for found in obj.get("status", {}).get("conditions", []) if found["type"] == name), {})
