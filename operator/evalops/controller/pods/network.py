"""The NetworkPolicy of a Job: nothing comes in, and only DNS, the gateway and its Providers are reached. No I/O."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from evalops.api.provider import ProviderSpec
from evalops.controller.queue import Key
from evalops.kube.api import Body
from evalops.kube.names import MANAGED

_NAMESPACE = "kubernetes.io/metadata.name"
_SERVICE_HOST = re.compile(r"(?:[^.]+\.)?([^.]+)\.([^.]+)\.svc(?:\.cluster\.local)?")
_PUBLIC = ("0.0.0.0/0", "2000::/3")  # the second leaves out IPv6's local, link-local, mapped and multicast ranges
_NOT_PUBLIC = (
    *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24"),
    *("192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3"),
    "168.63.129.16/32",  # Azure's host agent
    *("2001::/32", "2002::/16"),  # tunnels to IPv4
)


@dataclass(frozen=True)
class Surroundings:
    gateway_url: str
    services: Mapping[Key, Body]
    resolvers: Sequence[str] = ()  # addresses, for a cluster whose DNS is on the node
    cluster_ranges: Sequence[str] = ()


def service_of(url: str, namespace: str) -> Key | None:
    host = (urlsplit(url).hostname or "").removesuffix(".")
    if match := _SERVICE_HOST.fullmatch(host):
        return Key(match[2], match[1])
    return Key(namespace, host) if re.fullmatch(r"[a-z][-a-z0-9]*", host) and host != "localhost" else None


def network_policy(job: Body, providers: Sequence[ProviderSpec], around: Surroundings) -> Body:
    metadata = job["metadata"]
    resolvers = [{"ipBlock": {"cidr": str(ip_network(address))}} for address in around.resolvers]
    dns = [*(_pods("kube-system", {"k8s-app": app}) for app in ("kube-dns", "node-local-dns")), *resolvers]
    egress = [{"to": dns, "ports": [{"port": 53, "protocol": protocol} for protocol in ("UDP", "TCP")]}]
    egress += _default_egress(around.gateway_url, metadata["namespace"], around)
    for spec in providers:
        egress += [rule.dump() for rule in spec.egress] or _default_egress(spec.url, metadata["namespace"], around)
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {key: metadata[key] for key in ("name", "namespace", "ownerReferences")} | {"labels": MANAGED},
        "spec": {
            "podSelector": {"matchLabels": {"batch.kubernetes.io/job-name": metadata["name"]}},
            "policyTypes": ["Ingress", "Egress"],
            "egress": egress,
        },
    }


def _pods(namespace: str, labels: dict[str, str]) -> Body:
    return {"namespaceSelector": {"matchLabels": {_NAMESPACE: namespace}}, "podSelector": {"matchLabels": labels}}


def _default_egress(url: str, namespace: str, around: Surroundings) -> list[Body]:
    """No rule where there is no destination: an empty `to` or `ports` would open everything."""
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    if key := service_of(url, namespace):
        spec = around.services[key]["spec"]
        served = (
            each for each in spec.get("ports", ()) if (each["port"], each.get("protocol", "TCP")) == (port, "TCP")
        )
        target = port if spec.get("clusterIP") == "None" else next((each["targetPort"] for each in served), None)
        peers = [_pods(key.namespace, spec["selector"])] if spec.get("selector") else []
    else:
        target, peers = port, _public(parts.hostname or "", around.cluster_ranges)
    return [{"to": peers, "ports": [{"port": target, "protocol": "TCP"}]}] if peers and target else []


def _public(host: str, cluster_ranges: Sequence[str]) -> list[Body]:
    closed = [ip_network(text) for text in _NOT_PUBLIC]
    for found in (ip_network(text, strict=False) for text in cluster_ranges):
        if not any(found.network_address in each and found.prefixlen >= each.prefixlen for each in closed):
            closed.append(found)
    with suppress(ValueError):
        address = ip_address(host)
        is_public = address.is_global and not any(address in each for each in closed)
        is_public &= any(address in ip_network(whole) for whole in _PUBLIC)
        return [{"ipBlock": {"cidr": str(ip_network(address))}}] if is_public else []
    return [
        {"ipBlock": {"cidr": str(whole), "except": [str(each) for each in closed if each.network_address in whole]}}
        for whole in map(ip_network, _PUBLIC)
    ]
