"""A test's own Python server, as a pod that runners can reach."""

import json
from dataclasses import dataclass

from tests.cluster.kube import UID, Kube

PORT = 8080


@dataclass(frozen=True)
class PodServer:
    kube: Kube
    name: str

    @property
    def url(self):
        """Where pods find it."""
        return f"http://{self.name}.{self.kube.namespace}.svc:{PORT}"

    def get(self, path):
        """The reply's body, through the API server's service proxy. Raises on an error status."""
        return self.kube.kubectl("get", "--raw", self._proxied(path)).stdout

    def post(self, path, body):
        return self.kube.kubectl("create", "--raw", self._proxied(path), "-f", "-", stdin=json.dumps(body)).stdout

    def _proxied(self, path):
        return f"/api/v1/namespaces/{self.kube.namespace}/services/{self.name}:{PORT}/proxy{path}"


def serve(kube, image, script, name="server", env=None):
    """Run the source `script`, which listens on 0.0.0.0:$PORT, and return once its Service has an endpoint."""
    metadata = {"name": name, "labels": {"app": name}}
    container = {
        "name": "server",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["python", "/srv/server.py"],
        "env": [{"name": key, "value": str(value)} for key, value in ({"PORT": PORT} | (env or {})).items()],
        "ports": [{"containerPort": PORT}],
        "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1},
        "volumeMounts": [{"name": "script", "mountPath": "/srv"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    pod = {
        "containers": [container],
        "volumes": [{"name": "script", "configMap": {"name": name}}],
        "securityContext": {"runAsNonRoot": True, "runAsUser": UID, "seccompProfile": {"type": "RuntimeDefault"}},
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 1,
    }
    service = {"selector": metadata["labels"], "ports": [{"port": PORT}]}
    kube.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"server.py": script}},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod},
    )

    def has_endpoint():
        slices = kube.items("endpointslices", f"kubernetes.io/service-name={name}")
        return any(endpoint["conditions"]["ready"] for found in slices for endpoint in found["endpoints"] or [])

    kube.until(has_endpoint, f"the server {name} to listen on port {PORT}")
    return PodServer(kube, name)
