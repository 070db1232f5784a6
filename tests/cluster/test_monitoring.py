"""A real Prometheus on the operator's metrics, and watches that go silent."""

import asyncio
import json
import socket
import subprocess
from base64 import b64decode
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import kopf
import urllib3

from evalops.controller.streams import Streams
from tests.cluster.evaluations import definitions, provider, questions, run, with_reason
from tests.cluster.lifecycle import CHART
from tests.cluster.machine import poll
from tests.cluster.machine import run as run_program
from tests.cluster.promotion import settled
from tests.cluster.test_calibration import JUDGE, LABELLED, dataset, judge
from tests.programs import require
from tests.project import manifest

METRICS = "/api/v1/namespaces/evalops-system/services/evalops:metrics/proxy/metrics"
# As the model `target`, it refuses its first two calls.
MODEL = JUDGE.replace(
    "    passed =",
    """    if body["model"] == "target" and calls["target"] <= 2:
        return web.json_response({"error": {"message": "slow down"}}, status=429)
    passed =""",
).replace('{"choices"', '{"usage": {"prompt_tokens": 10, "completion_tokens": 5}, "choices"')


def credentials(kube):
    config = json.loads(kube.kubectl("config", "view", "--raw", "--minify", "--output=json").stdout)
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    pems = (cluster["certificate-authority-data"], user["client-certificate-data"], user["client-key-data"])
    return urlsplit(cluster["server"]), *map(b64decode, pems)


@contextmanager
def prometheus(kube, folder):
    """Gives a function from a query to its values."""
    server, *pems = credentials(kube)
    files = {name: str(folder / name) for name in ("ca_file", "cert_file", "key_file")}
    for name, pem in zip(files, pems, strict=True):
        (folder / name).write_bytes(pem)
    job = {"job_name": "evalops", "scheme": "https", "metrics_path": METRICS, "tls_config": files}
    config = {
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(CHART / "files/alerts.yaml")],
        "scrape_configs": [job | {"static_configs": [{"targets": [server.netloc]}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(expression):
        with suppress(urllib3.exceptions.HTTPError):
            reply = urllib3.request("GET", f"http://{address}/api/v1/query", fields={"query": expression})
            found = reply.json()["data"]["result"] if reply.status == 200 else []
            return [float(each["value"][1]) for each in found if each["value"][1] != "NaN"]

    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with subprocess.Popen([require("prometheus"), *options, "--log.level=warn"], cwd=folder) as process:
        try:
            yield query
        finally:
            process.kill()


def test_prometheus_scrapes_a_run_and_answers_the_dashboard(kube, serve, tmp_path):
    tenant = f'tenant="{kube.namespace}"'
    with prometheus(kube, tmp_path) as query:

        def expect(expression, *values):
            poll(
                lambda: query(expression) == list(values),
                f"{expression} to be {values}",
                30,
                lambda: str(query(expression)),
            )

        kube.apply(provider(serve(MODEL).url, prices={"target": {"input": 1000, "output": 2000}}))
        expect(f"evalops_provider_calls_total{{{tenant}}}", 0, 0, 0)
        spec = run("any", target={"model": {"provider": "llm", "name": "target"}})["spec"]
        kube.apply(*definitions(questions(20)), dataset("labelled", LABELLED), judge("fair"))
        kube.apply(manifest("EvalTask", "task", template={"spec": spec}))
        settled(kube, "Blocked")
        with_reason(kube, "evaluator", "fair", "Calibrated")

        calls = 20 + len(LABELLED)
        expect(f'evalops_provider_calls_total{{{tenant}, result="throttled"}}', 2)
        expect(f"evalops_provider_latency_seconds_count{{{tenant}}}", calls)
        expect(f'evalops_tokens_total{{{tenant}, direction="input"}}', 10 * calls)
        expect(f"evalops_cost_total{{{tenant}}}", 0.4)
        expect(f'evalops_task_evaluator_pass_rate{{{tenant}, task="task", evaluator="check"}}', 0)
        expect(f"evalops_calibration_agreement{{{tenant}}}", 1)
        for panel in json.loads(
            kube.kubectl(
                "get", "configmap/evalops-dashboard", "-n", "evalops-system", "-o", r"jsonpath={.data.evalops\.json}"
            ).stdout
        )["panels"]:
            for target in panel.get("targets", ()):
                expression = target["expr"].replace("$tenant", kube.namespace).replace("$__rate_interval", "5m")
                assert query(expression), expression
        run_program(require("promtool"), "check", "metrics", stdin=kube.kubectl("get", "--raw", METRICS).stdout)

        kube.apply(
            manifest("EvalPolicy", "closed", quota={"runs": 1}),
            run("holder", execution={"pod": {"nodeSelector": {"disk": "none"}}}),
        )
        kube.wait("evalrun", "holder", lambda found: found["status"]["phase"] == "Running")
        kube.apply(run("waiting"))
        expect(f"evalops_queued_runs{{{tenant}}} and evalops_queue_wait_seconds > 0", 1)

        kube.kubectl("delete", "namespace", kube.namespace, "--timeout=150s")
        expect(f"count({{{tenant}}})")


class Line:
    """Carries connections to the API server. While it is cut they stay open, and those that it has met stay dead."""

    def __init__(self, server):
        self.server, self.is_cut = server, False

    async def carry(self, reader, writer):
        async def copy(source, sink):
            while (chunk := await source.read(1 << 16)) and not self.is_cut:
                sink.write(chunk)
            await source.read()

        far_reader, far_writer = await asyncio.open_connection(self.server.hostname, self.server.port)
        try:
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)
        finally:
            far_writer.close()
            writer.close()


def test_a_silent_watch_shows_as_stale_then_reconnects_and_misses_nothing(kube):
    server, ca, certificate, key = credentials(kube)
    line, events = Line(server), []
    handlers = {("", "v1", "configmaps"): lambda body, is_gone: events.append((body["metadata"]["name"], is_gone))}
    streams = Streams(handlers, [kube.namespace], period=2)

    async def until(probe, what):
        await asyncio.to_thread(poll, probe, what, 30)

    async def scene():
        port = (await asyncio.start_server(line.carry, "127.0.0.1", 0)).sockets[0].getsockname()[1]
        info = kopf.ConnectionInfo(
            server=f"https://127.0.0.1:{port}", ca_data=ca, certificate_data=certificate, private_key_data=key
        )
        assert streams.stale()
        watching = asyncio.create_task(streams.run(lambda **_: info))
        await until(lambda: ("before", False) in events and not streams.stale(), "the watch to open")
        line.is_cut = True
        await asyncio.to_thread(kube.kubectl, "create", "configmap", "during")
        await asyncio.to_thread(kube.kubectl, "delete", "configmap", "before")
        await until(streams.stale, "the watch to be stale")
        assert ("during", False) not in events
        line.is_cut = False
        await until(lambda: {("during", False), ("before", True)} <= {*events} and not streams.stale(), "the events")
        watching.cancel()

    kube.kubectl("create", "configmap", "before")
    asyncio.run(scene())
