#!/usr/bin/env python3
"""Enforce the cluster's NetworkPolicies with nftables, for the node that kube-node starts.

Stands in for a policy-aware CNI plugin. IPv4 only. A pod has no network until its rules are loaded.
Usage: enforce_network_policies.py API_URL PKI_DIR POD_CIDR DNS_IP
"""

import json
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

API, PKI, POD_CIDR, DNS_IP = sys.argv[1:]
CNI_RESULTS = Path("/var/lib/cni/results")
# CoreDNS runs on the node; policies see it as the usual kube-dns pod.
DNS_POD = {"metadata": {"namespace": "kube-system", "labels": {"k8s-app": "kube-dns"}}, "spec": {"containers": []}}

Objects = dict[tuple[str | None, str], dict]
pods: Objects = {}
namespaces: Objects = {}
policies: Objects = {}
lock = threading.Lock()
changed = threading.Event()


def watch(path: str, objects: Objects) -> None:
    tls = ssl.create_default_context(cafile=f"{PKI}/ca.crt")
    tls.load_cert_chain(f"{PKI}/apiserver-kubelet-client.crt", f"{PKI}/apiserver-kubelet-client.key")
    while True:
        try:
            # The server ends each watch within the hour. Swap in a whole list, so the rules never see part of one.
            with urllib.request.urlopen(f"{API}{path}", context=tls) as response:
                listed = json.load(response)
            with lock:
                objects.clear()
                objects.update({(o["metadata"].get("namespace"), o["metadata"]["name"]): o for o in listed["items"]})
            changed.set()
            version = listed["metadata"]["resourceVersion"]
            with urllib.request.urlopen(f"{API}{path}?watch=1&resourceVersion={version}", context=tls) as stream:
                for event in map(json.loads, stream):
                    meta = event["object"]["metadata"]
                    key = (meta.get("namespace"), meta["name"])
                    with lock:
                        objects[key] = event["object"]
                        if event["type"] == "DELETED":
                            del objects[key]
                    changed.set()
        except (OSError, KeyError) as error:
            print(f"watch {path}: {error}", flush=True)
            time.sleep(1)


def selects(selector: dict, obj: dict) -> bool:
    labels = obj["metadata"].get("labels", {})
    terms = [{"key": k, "operator": "In", "values": [v]} for k, v in selector.get("matchLabels", {}).items()]
    for term in terms + selector.get("matchExpressions", []):
        found = labels.get(term["key"]) in term["values"] if term.get("values") else term["key"] in labels
        if found != (term["operator"] in ("In", "Exists")):
            return False
    return True


def pods_by_address() -> dict[str, dict]:
    """The CNI cache knows a pod's address about a second before the pod's status does."""
    found = {DNS_IP: DNS_POD}
    for file in CNI_RESULTS.glob("pods-*"):
        try:
            cached = json.loads(file.read_text())
        except (OSError, ValueError):
            changed.set()
            continue
        args = dict(cached["cniArgs"])
        if pod := pods.get((args["K8S_POD_NAMESPACE"], args["K8S_POD_NAME"])):
            found[cached["result"]["ips"][0]["address"].split("/")[0]] = pod
    return found


def peer_matches(peer: dict, field: str, namespace: str, running: dict[str, dict]) -> list[tuple[str, dict]]:
    """An nftables match for each address the peer names, with the pod behind it (empty for a block)."""
    if block := peer.get("ipBlock"):
        excluded = "".join(f" ip {field} != {cidr}" for cidr in block.get("except", []))
        return [] if ":" in block["cidr"] else [(f"ip {field} {block['cidr']}{excluded}", {})]
    in_scope = {namespace}
    if "namespaceSelector" in peer:
        in_scope = {name for (_, name), ns in namespaces.items() if selects(peer["namespaceSelector"], ns)}
    return [
        (f"ip {field} {address}", pod)
        for address, pod in running.items()
        if pod["metadata"]["namespace"] in in_scope and selects(peer.get("podSelector", {}), pod)
    ]


def port_matches(rule: dict, destination: dict) -> list[str]:
    containers = destination.get("spec", {}).get("containers", [])
    named = {p.get("name"): p["containerPort"] for c in containers for p in c.get("ports", [])}
    matches = []
    for entry in rule.get("ports", []):
        protocol, port = entry["protocol"].lower(), entry.get("port")
        if port is None:
            matches.append(f"meta l4proto {protocol}")
        elif isinstance(port, int):
            matches.append(f"{protocol} dport {port}-{entry.get('endPort', port)}")
        elif port in named:
            matches.append(f"{protocol} dport {named[port]}")
    return matches if rule.get("ports") else [""]


def direction_rules(direction: str, running: dict[str, dict]) -> list[str]:
    own, other, peers = ("saddr", "daddr", "to") if direction == "Egress" else ("daddr", "saddr", "from")
    lines = []
    for address, pod in running.items():
        namespace = pod["metadata"]["namespace"]
        specs = [p["spec"] for (ns, _), p in policies.items() if ns == namespace]
        specs = [s for s in specs if direction in s["policyTypes"] and selects(s["podSelector"], pod)]
        for rule in (rule for spec in specs for rule in spec.get(direction.lower(), [])):
            named = [m for peer in rule.get(peers, []) for m in peer_matches(peer, other, namespace, running)]
            for match, peer_pod in named if rule.get(peers) else [("", {})]:
                for port in port_matches(rule, peer_pod if direction == "Egress" else pod):
                    lines.append(f"ip {own} {address} {match} {port} return")
                if direction == "Egress" and not peer_pod:  # a named port may belong to any pod in reach
                    by_name = {"ports": [p for p in rule.get("ports", []) if isinstance(p.get("port"), str)]}
                    for target, target_pod in running.items() if by_name["ports"] else []:
                        for port in port_matches(by_name, target_pod):
                            lines.append(f"ip {own} {address} {match} ip daddr {target} {port} return")
        lines.append(f"ip {own} {address} {'drop' if specs else 'return'}")
    return [*lines, f"ip {own} {POD_CIDR} drop"]


def ruleset() -> str:
    with lock:
        running = pods_by_address()
        chains = {name: "\n".join(direction_rules(name, running)) for name in ("Egress", "Ingress")}
    hook = "type filter hook {} priority 10; ct state established,related accept"
    return f"""table ip policies
delete table ip policies
table ip policies {{
chain from_pods {{\n{chains["Egress"]}\n}}
chain to_pods {{\n{chains["Ingress"]}\n}}
chain forward {{ {hook.format("forward")}; jump from_pods; jump to_pods; }}
chain input {{ {hook.format("input")}; iifname lo accept; jump from_pods; }}
}}"""


def main() -> None:
    watched = {
        "/api/v1/pods": pods,
        "/api/v1/namespaces": namespaces,
        "/apis/networking.k8s.io/v1/networkpolicies": policies,
    }
    for path, objects in watched.items():
        threading.Thread(target=watch, args=(path, objects), daemon=True).start()
    CNI_RESULTS.mkdir(parents=True, exist_ok=True)
    loaded, seen = "", 0
    while True:
        time.sleep(0.03)
        modified = CNI_RESULTS.stat().st_mtime_ns
        if changed.is_set() or modified != seen:
            changed.clear()
            seen = modified
            if (rules := ruleset()) != loaded:
                subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)
                loaded = rules


if __name__ == "__main__":
    main()
