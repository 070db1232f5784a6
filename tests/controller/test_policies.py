import random
from ipaddress import ip_address, ip_network

import pytest

from evalops.api.execution import Execution, Resources
from evalops.api.plan import PinnedProvider
from evalops.api.provider import ProviderSpec
from evalops.controller.pods.network import Surroundings, network_policy
from evalops.controller.policies.enforcement import Claims, constrained, with_limit_ranges
from evalops.controller.policies.image_globs import is_allowed
from evalops.controller.policies.rules import PolicyError, Rules, rules_of
from evalops.controller.runs.lineup import Ticket, cost_left, line_up
from evalops.lifecycle.quotas import Charge
from tests.project import manifest

DIGEST = "sha256:" + "a" * 64


def rules(*specs):
    return rules_of([manifest("EvalPolicy", f"p{n}", **spec) for n, spec in enumerate(specs)])


def job(**sidecar):
    runner = {"name": "runner", "image": "ours", "resources": {"limits": {"memory": "1Gi"}}}
    pod = {"containers": [runner], "initContainers": [{"name": "target", "image": "r.example/a/x", **sidecar}]}
    metadata = {"name": "j", "namespace": "team", "ownerReferences": [], "labels": {}}
    return {"metadata": metadata, "spec": {"template": {"metadata": {"labels": {}}, "spec": pod}}}


@pytest.mark.parametrize(
    ("glob", "image", "allowed"),
    [
        ("r.example/a/*", "r.example/a/x:1", True),
        ("r.example:5000/a/*", f"r.example:5000/a/x@{DIGEST}", True),
        ("r.example/a/**", "r.example/a/b/x", True),
        ("docker.io/library/python", "python:3.11", True),
        ("r.example/x:v*", "r.example/x:v1", True),
        ("r.example/a/*", "r.example/a/b/x", False),
        ("r.example/a/**", "r.example/a/../b/x", False),
        ("r.example/a/**", "r.example/a/%2e%2e/b/x", False),
        ("r.example/a/*", "r.example/a/x\n", False),
        ("*.example/a/*", "other.test/r.example/a/x", False),
        ("r.example/a/*", "r-example/a/x", False),
        ("r.example/x:v*", f"r.example/x:v1@{DIGEST}", False),
        ("a/*", "r.example/a/x", False),
    ],
)
def test_image_globs(glob, image, allowed):
    assert is_allowed(image, [glob]) == allowed


def test_the_strictest_value_holds_and_only_a_default_gives_way():
    both = rules(
        {"quota": {"runs": 3, "pods": 2}, "max": {"deadline": "1h"}}, {"quota": {"runs": 9}, "max": {"deadline": "90m"}}
    )
    granted = both.granted(Execution(), shards=4)
    assert (both.runs, granted.parallelism, granted.deadline) == (3, 2, "1h")
    for demand in ({"parallelism": 3}, {"deadline": "2h"}):
        with pytest.raises(PolicyError):
            both.granted(Execution(**demand), shards=4)


@pytest.mark.parametrize(
    "specs",
    [
        [{"max": {"resources": {"cpu": "lots"}}}],
        [{"pod": {"labels": {"evalops.io/run": "x"}}}],
        [{"pod": {"runtimeClassName": "a"}}, {"pod": {"runtimeClassName": "b"}}],
    ],
)
def test_a_bad_policy_allows_nothing(specs):
    with pytest.raises(PolicyError):
        constrained(job(), rules(*specs), Claims("ours"))


def test_every_container_is_capped_and_placed():
    forced = rules(
        {"max": {"resources": {"memory": "512Mi", "x.example/gpu": 1}}, "pod": {"runtimeClassName": "gvisor"}}
    )
    forced = with_limit_ranges(forced, [{"spec": {"limits": [{"type": "Container", "max": {"memory": "256Mi"}}]}}])
    pod = constrained(job(), forced, Claims("ours"))["spec"]["template"]["spec"]
    assert [each["resources"]["limits"] for each in pod["containers"] + pod["initContainers"]] == [
        {"memory": "256Mi"}
    ] * 2
    assert pod["runtimeClassName"] == "gvisor"
    with pytest.raises(PolicyError, match="256Mi"):
        constrained(job(), forced, Claims("ours", resources=[Resources(requests={"memory": "300Mi"})]))


def test_a_sidecar_gets_only_the_secrets_that_are_meant_for_it():
    key = {"name": "key", "key": "k"}
    asking = job(env=[{"name": "K", "valueFrom": {"secretKeyRef": key}}])

    def claims(**more):
        spec = ProviderSpec(protocol="http", url="http://x", credential={"secretKeyRef": key}, **more)
        return Claims("ours", [PinnedProvider(name="llm", digest=DIGEST, spec=spec)])

    allowing = {"allow": {"secrets": ["key"]}}
    assert constrained(asking, Rules(), claims(allowContainers=True))
    assert constrained(asking, rules(allowing, {}), Claims("ours"))
    for given, claimed in ((Rules(), claims()), (rules(allowing, {"allow": {"secrets": []}}), Claims("ours"))):
        with pytest.raises(PolicyError, match="Secret"):
            constrained(asking, given, claimed)


def starting(given, holders, queued, now=0, left=None):
    return [uid for uid, wait in line_up(given, holders, queued, left, now).items() if wait is None]


def test_neither_a_big_run_nor_a_low_priority_starves():
    big, small = Ticket("big", "big", 0, pods=4), Ticket("small", "small", 1, pods=1)
    assert starting(Rules(pods=4), [Ticket("busy", "busy", 0, 1)], [small, big]) == []
    urgent = Ticket("urgent", "urgent", 3000, pods=1, priority=5)
    assert [starting(Rules(runs=1), [], [big, urgent], now) for now in (3001, 3601)] == [["urgent"], ["big"]]


def test_cost_leaves_the_window_and_holds_back_no_free_run():
    quota, charges = rules({"quota": {"cost": {"amount": 10, "per": "1h"}}}), [Charge(0, 7), None]
    assert [cost_left(quota, charges, [Ticket("a", "a", 0, 1, cost=2)], now) for now in (10, 3600)] == [1, 8]
    queued = [
        Ticket(name, name, n, 1, cost=cost)
        for n, (name, cost) in enumerate([("dear", 5), ("cheap", 1), ("free", None)])
    ]
    assert starting(quota, [], queued, left=1) == ["free"]


def test_a_long_queue_drains_within_its_quota_with_few_changes():
    dice = random.Random(1)
    queued = {str(n): Ticket(str(n), str(n), n, dice.randint(1, 4), dice.randint(0, 2)) for n in range(300)}
    holders, shown = [], set()
    while queued:
        answers = line_up(Rules(runs=3, pods=6), holders, queued.values(), None, 300)
        shown |= {(uid, wait.position) for uid, wait in answers.items() if wait}
        holders += [queued.pop(uid) for uid, wait in answers.items() if wait is None]
        assert 0 < len(holders) <= 3
        assert sum(holder.pods for holder in holders) <= 6
        holders.pop(dice.randrange(len(holders)))
    assert len(shown) <= 15 * 300


def egress(url):
    service = {"spec": {"selector": {"app": "a"}, "ports": [{"port": 80, "targetPort": 8000}]}}
    services = {
        ("team", "a"): service,
        ("default", "kubernetes"): {"spec": {"ports": [{"port": 443, "targetPort": 6443}]}},
    }
    around = Surroundings("http://a.team.svc", services, cluster_ranges=["34.118.224.0/20", "2600:1f14::/56"])
    return network_policy(job(), [ProviderSpec(protocol="http", url=url)], around)["spec"]["egress"][2:]


def test_a_public_provider_opens_no_private_or_cluster_range():
    (rule,) = egress("https://api.example.com")

    def is_open(address):
        blocks = (peer["ipBlock"] for peer in rule["to"])
        ranges = ([ip_address(address) in ip_network(text) for text in (b["cidr"], *b["except"])] for b in blocks)
        return any(inside and not any(excepted) for inside, *excepted in ranges)

    assert rule["ports"] == [{"port": 443, "protocol": "TCP"}]
    assert all(map(is_open, ["1.2.3.4", "2606:4700::1"]))
    closed = ["10.0.0.1", "169.254.1.1", "100.64.0.1", "34.118.224.1", "fd00::1", "fe80::1", "2600:1f14::1"]
    assert not any(map(is_open, closed))


def test_a_resolver_on_the_node_is_opened_for_dns_alone():
    around = Surroundings("http://10.0.0.1", {}, resolvers=["169.254.20.10"])
    (rule,) = network_policy(job(), [], around)["spec"]["egress"]
    assert {"ipBlock": {"cidr": "169.254.20.10/32"}} in rule["to"]
    assert {each["port"] for each in rule["ports"]} == {53}


def test_a_service_opens_only_its_pods_and_target_port():
    assert egress("http://a.team.svc.cluster.local")[0]["ports"] == [{"port": 8000, "protocol": "TCP"}]
    for url in ("https://kubernetes.default.svc", "http://a.team.svc:81", "http://10.0.0.1", "http://[fd00::1]"):
        assert egress(url) == []
