"""Puts a Job's NetworkPolicy in place."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evalops.api.provider import ProviderSpec
from evalops.controller.context import Context
from evalops.controller.pods.network import Surroundings, network_policy, service_of
from evalops.controller.pods.troubles import Trouble
from evalops.kube.api import SERVICES, AsyncApi, Body, Collection

POLICIES = Collection("networking.k8s.io/v1", "networkpolicies")
_SERVICE_RANGES = Collection("networking.k8s.io/v1", "servicecidrs")
_ENDPOINTS = Collection("discovery.k8s.io/v1", "endpointslices")
_NODES = Collection("v1", "nodes")


async def isolate(context: Context, job: Body, providers: Sequence[ProviderSpec]) -> Trouble | None:
    """Call it before the Job is created, and do not create the Job while it gives a Trouble."""
    api, namespace, gateway_url = context.api, job["metadata"]["namespace"], context.settings.gateway_url
    keys = [service_of(url, namespace) for url in (gateway_url, *(spec.url for spec in providers if not spec.egress))]
    services = {}
    for key in filter(None, keys):
        if (served := context.settings.namespaces) and key.namespace not in served and key != keys[0]:
            cause = f"Service {key.name} is in namespace {key.namespace}, which is not among the chart's namespaces"
            return Trouble("ServiceMissing", f"{cause}; set the Provider's egress")
        if (service := await api.get(SERVICES, *key)) is None:
            advice = "add it, or correct the Provider's url, or set its egress"
            return Trouble(
                "ServiceMissing", f"Service {key.name} does not exist in namespace {key.namespace}; {advice}"
            )
        services[key] = service
    ranges = await _cluster_ranges(api) if None in keys else []
    wanted = network_policy(job, providers, Surroundings(gateway_url, services, _resolvers(), ranges))
    if found := await api.get(POLICIES, namespace, job["metadata"]["name"]):
        version = {"resourceVersion": found["metadata"]["resourceVersion"]}
        await api.call("PUT", POLICIES.path_of(found), wanted | {"metadata": wanted["metadata"] | version})
    else:
        await api.create(POLICIES, wanted)
    return None


def _resolvers() -> list[str]:
    """The kubelet gives runner pods the same ones."""
    lines = map(str.split, Path("/etc/resolv.conf").read_text().splitlines())
    return [words[1] for words in lines if words[:1] == ["nameserver"]]


async def _cluster_ranges(api: AsyncApi) -> list[str]:
    """Some clusters give public addresses to their API server, Services, nodes or pods."""
    endpoints: dict[str, Any] = await api.get(_ENDPOINTS, "default", "kubernetes") or {}
    ranges = [address for endpoint in endpoints.get("endpoints") or () for address in endpoint["addresses"]]
    ranges += [cidr for each in await api.items(_SERVICE_RANGES, "") for cidr in each["spec"]["cidrs"]]
    for node in await api.items(_NODES, "", resourceVersion="0"):
        ranges += node["spec"].get("podCIDRs", ())
        ranges += [each["address"] for each in node["status"].get("addresses", ()) if each["type"].endswith("IP")]
    return ranges
