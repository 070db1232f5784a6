"""Candidates and sandboxes in pods. Every program is bounded, and aims only at what its test set up."""

import json
from functools import partial

import pytest
import yaml

from evalops.cli.options import open_evidence
from tests.cluster.evaluations import ended, outcome, side_by_side
from tests.cluster.kube import condition
from tests.project import ROOT, manifest

AGENT = ROOT / "examples/refund-agent"
SECRET, TOKEN = "planted-credential-4711", "planted-variable-0815"

# It answers with its input, and tells what it was given when it is asked to.
ECHO = """
import http.server, json, os, pathlib, signal
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        said = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        crashes = pathlib.Path("/tmp/crashes")
        if said == "# crash" and not crashes.exists():
            crashes.touch()
            os._exit(1)
        if said == "# tell":
            told = {name: os.environ.get(name) for name in ("OPENAI_API_KEY", "TOKEN", "PRICE", "EVALOPS_TOKEN")}
            said = json.dumps(told | {"uid": os.getuid(), "token": os.path.exists("/var/run/secrets"), "word": "$$"})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"output": said}).encode())
http.server.ThreadingHTTPServer(("127.0.0.1", 8080), Handler).serve_forever()
"""
OWN_IMAGE = """
ARG RUNNER
FROM ${RUNNER}
USER root
RUN echo 'WORD = "extra"' > "$(echo /opt/venv/lib/python3*/site-packages)/own_package.py" && echo planted > /planted
USER 65532:65532
"""
CONTAINED = {
    "while True: pass": "CPU time",
    "import os\nfor _ in range(4): os.fork()": "start a process",
    "x = [bytearray(64 << 20) for _ in range(12)]": "512 MiB of memory",
    "for n in range(12): open(str(n), 'wb').write(bytes(16 << 20))": "64 MiB of files",
    "import os; os._exit(0)": "",
    "open('/planted')": "PermissionError",
    # The runner gets each answer from this very listener.
    "import socket; socket.create_connection(('127.0.0.1', 8080), 2)": "PermissionError",
}
HARMLESS = [
    "import own_package; assert own_package.WORD == 'extra'",
    "open('mine', 'w').write('x' * 10**6); assert len(open('mine').read()) == 10**6",
    "import os; assert os.getuid() not in (0, 65532) and not os.path.exists('/var/run/secrets')",
    "import os; assert not any('planted' in value for value in os.environ.values())",
]


def results(project, kube, name):
    return project.results(name, "-n", kube.namespace)


def echoing(image, **more):
    return {"container": {"image": image, "command": ["python", "-c", ECHO], **more}}


def credentialed():
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "planted"}}
    credential = {"secretKeyRef": {"name": "planted", "key": "key"}}
    return [
        manifest("EvalPolicy", "secrets", allow={"secrets": ["planted"]}),
        secret | {"stringData": {"key": SECRET, "token": TOKEN}},
        manifest(
            "Provider", "llm", protocol="openai", url="http://llm.invalid", credential=credential, allowContainers=True
        ),
    ]


def test_humaneval_in_the_sandbox(kube, project, shared_data):
    program = "{{ input }}\n{{ output }}\n{{ case.metadata.test }}\ncheck({{ case.metadata.entry_point }})"
    objects = [manifest("Evaluator", "tests", code={"program": program, "timeout": "3s"})]
    for name, file, column in [
        ("reference", "humaneval/HumanEval.jsonl", "canonical_solution"),
        ("gpt4", "humaneval-gpt4/gpt4_simple.jsonl", "solution"),
    ]:
        fields = {"id": "task_id", "input": "prompt", "output": column}
        objects.append(manifest("Dataset", name, source={"file": str(shared_data / file)}, fields=fields))
        objects.append(manifest("EvalRun", name, datasets=[name], evaluators=["tests"], target={"recorded": {}}))
    applied = project.cli("apply", project.write("eval.yaml", objects), "-n", kube.namespace)
    assert applied.code == 0, applied.err
    summaries = [ended(kube, name)["status"]["summary"] for name in ("reference", "gpt4")]
    assert [(each["passed"], each["failed"], each["errored"]) for each in summaries] == [(164, 0, 0), (140, 24, 0)]
    kube.until(lambda: {pod["status"]["phase"] for pod in kube.items("pods")} == {"Succeeded"}, "the pods to end")


def test_programs_are_contained_in_an_evaluators_own_image(kube, project, images, build_image):
    context = project.write("image/Dockerfile", OWN_IMAGE).parent
    image = build_image(context, "own-packages", {"RUNNER": images["runner"]})
    target = echoing(images["runner"], providers=["llm"])
    kube.apply(
        *credentialed(),
        manifest("Dataset", "programs", source={"inline": [{"input": text} for text in (*CONTAINED, *HARMLESS)]}),
        manifest("Evaluator", "runs", code={"program": "{{ output }}", "timeout": "2s", "image": image}),
        manifest("EvalRun", "candidate", datasets=["programs"], evaluators=["runs"], target=target),
    )
    assert ended(kube, "candidate")["status"]["phase"] == "Completed"
    found = {result["input"]: result for result in results(project, kube, "candidate")}
    for program, reason in CONTAINED.items():
        assert found[program]["outcome"] == "failed", found[program]
        assert reason in found[program]["evaluations"][0]["reason"]
    assert [found[program]["outcome"] for program in HARMLESS] == ["passed"] * len(HARMLESS), found


def test_a_container_gets_only_its_own_and_may_crash(kube, project, images):
    env = [
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "planted", "key": "token"}}},
        {"name": "PRICE", "value": "$$5 for $(OPENAI_API_KEY)"},
    ]
    run = partial(manifest, "EvalRun", datasets=["cases"], evaluators=["any"])
    kube.apply(
        *credentialed(),
        manifest("Dataset", "cases", source={"inline": [{"input": text} for text in ("# tell", "# crash", "after")]}),
        manifest("Evaluator", "any", checks=[{"type": "regex", "value": "."}]),
        run(
            "candidate",
            target=echoing(images["runner"], providers=["llm"], env=env),
            execution={"concurrency": 1, "retries": 1},
        ),
        run("imageless", target={"python": {"function": "agent.py:answer"}}),
    )
    assert "needs an image" in condition(ended(kube, "imageless"), "Stalled")["message"]
    summary = ended(kube, "candidate")["status"]["summary"]
    assert (summary["passed"], summary["errored"]) == (2, 1)  # an answer that held a credential never passes
    assert json.loads(results(project, kube, "candidate")[0]["output"]) == {
        "OPENAI_API_KEY": "[credential]",
        "TOKEN": "[credential]",
        "PRICE": "$$5 for $(OPENAI_API_KEY)",
        "EVALOPS_TOKEN": None,
        "uid": 65533,
        "token": False,
        "word": "$$",
    }


@pytest.fixture
def agents(build_image):
    return {version: build_image(AGENT, f"refund-agent-{version}", {"VERSION": version}) for version in ("v1", "v2")}


def test_the_refund_agent_as_images_and_as_a_function(kube, agents):
    runs = {version: yaml.safe_load((AGENT / f"cluster/{version}.yaml").read_text()) for version in agents}
    for version, run in runs.items():
        run["spec"]["target"]["container"]["image"] = agents[version]
    function = {"python": {"function": "agent.py:answer", "image": agents["v1"]}}
    as_function = manifest("EvalRun", "function", **runs["v1"]["spec"] | {"target": function})
    kube.apply(AGENT / "evaluation.yaml", *runs.values(), as_function)
    names = ["refund-image-v1", "refund-image-v2", "function"]
    done = side_by_side(*(partial(ended, kube, name) for name in names))
    assert [run["status"]["summary"]["passed"] for run in done] == [13, 13, 13]
    assert [outcome(kube, name, "refund-release") for name in names] == ["passed", "blocked", "passed"]

    evidence = open_evidence("", kube.namespace)
    first, second, third = (evidence.run(run["metadata"]["uid"]).image() for run in done)
    assert first == third != second
    (pod,) = kube.items("pods", "evalops.io/run=refund-image-v1")
    assert first.digest.startswith("sha256:")
    assert pod["status"]["initContainerStatuses"][0]["imageID"].endswith(first.digest)
