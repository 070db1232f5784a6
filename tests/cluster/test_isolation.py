"""What a run's pods can reach."""

from tests.cluster import servers
from tests.cluster.evaluations import assert_stalled, definitions, ended, outcome, run
from tests.project import manifest

# It answers whether it can connect to the host and port that it is given.
PROBE = """
import asyncio
from aiohttp import web

async def probe(request):
    host, port = (await request.json())["input"].split(":")
    try:
        await asyncio.wait_for(asyncio.open_connection(host, port), 3)
    except TimeoutError:
        return web.json_response({"output": "closed"})
    return web.json_response({"output": "open"})

app = web.Application()
app.add_routes([web.post("/{path:.*}", probe)])
web.run_app(app, port=8080, shutdown_timeout=0)
"""


def test_a_run_reaches_only_its_provider_and_the_gateway(kube, new_namespace, system, serve, images, project):
    own, other = serve(PROBE), servers.serve(new_namespace(), images["runner"], PROBE)
    places = {
        own.url.removeprefix("http://"): "open",
        f"evalops.{system.namespace}.svc:8080": "open",
        other.url.removeprefix("http://"): "closed",
        "kubernetes.default.svc:443": "closed",
    }
    candidate = {"image": images["runner"], "command": ["python", "-c", PROBE], "providers": ["own", "api"]}
    address = kube.get("pod", own.name)["status"]["podIP"]
    kube.apply(
        *definitions([{"input": place, "expected": state} for place, state in places.items()]),
        manifest("Provider", "own", protocol="http", url=own.url, allowContainers=True),
        manifest("Provider", "api", protocol="http", url="https://kubernetes.default.svc", allowContainers=True),
        manifest("Provider", "private", protocol="http", url=f"http://{address}:8080"),
        run("isolated", target={"container": candidate}),
        run("control", target={"service": {"provider": "own"}}),  # the same probe, in a pod with no NetworkPolicy
        run("private", target={"service": {"provider": "private"}}, execution={"retries": 0}),
    )
    ended(kube, "control")
    assert {result["output"] for result in project.results("control", "-n", kube.namespace)} == {"open"}
    ended(kube, "isolated")
    assert {each["input"]: each["output"] for each in project.results("isolated", "-n", kube.namespace)} == places
    assert outcome(kube, "isolated") == "passed"
    assert_stalled(kube, "private", "ProviderUnreachable", "set the Provider's egress")
