import json

from tests.cluster.evaluations import ended, outcome, provider, run, with_reason
from tests.project import manifest

# The model `fair` passes what is kind, `lax` passes everything, and `away` is refused.
JUDGE = """
import collections, json, os
from aiohttp import web

calls = collections.Counter()

async def chat(request):
    body = await request.json()
    calls[body["model"]] += 1
    if body["model"] == "away":
        return web.json_response({"error": {"message": "bad key"}}, status=401)
    passed = body["model"] == "lax" or "kind-words" in body["messages"][-1]["content"]
    message = {"role": "assistant", "content": json.dumps({"reason": "So it seems.", "passed": passed})}
    return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

async def report(request):
    return web.json_response(calls)

app = web.Application()
app.add_routes([web.post("/v1/chat/completions", chat), web.get("/report", report)])
web.run_app(app, port=int(os.environ["PORT"]), access_log=None)
"""
LABELLED = [{"input": "Q", "output": text, "label": text == "kind-words"} for text in ("kind-words", "rude") * 2]


def judge(model):
    required = {"dataset": "labelled", "minAgreement": 0.9, "maxFalsePass": 0.1}
    method = {"provider": "llm", "model": model, "rubric": "It is polite.", "calibration": required}
    return manifest("Evaluator", model, judge=method)


def dataset(name, rows):
    return manifest("Dataset", name, source={"inline": rows})


def test_judges_are_calibrated_first_and_only_by_the_operators_own_run(kube, serve):
    server = serve(JUDGE)
    gate = manifest("Gate", "release", rules=[{"name": "all", "metric": "passRate", "min": 1}])
    models = ("fair", "lax", "away")
    kube.apply(
        provider(server.url),
        dataset("labelled", LABELLED),
        dataset("cases", LABELLED[:1]),
        gate,
        *map(judge, models),
        *(run(f"by-{model}", evaluators=[model]) for model in models[:2]),
    )
    for model in models[:2]:
        ended(kube, f"by-{model}")
    assert (outcome(kube, "by-fair"), outcome(kube, "by-lax")) == ("passed", "approvalRequired")
    with_reason(kube, "evaluator", "lax", "CalibrationFailed")
    with_reason(kube, "evaluator", "fair", "Calibrated")
    assert "tried again at" in with_reason(kube, "evaluator", "away", "CalibrationError")["message"]
    assert len(kube.items("evalruns", "evalops.io/calibration=away")) == 1

    fair = kube.get("evaluator", "fair")
    first = fair["status"]["calibration"]
    own = kube.get("evalrun", first["run"])
    assert (first["agreement"], own["metadata"]["ownerReferences"][0]["uid"]) == (1, fair["metadata"]["uid"])
    look_alike = manifest("EvalRun", "look-alike", **own["spec"])
    look_alike["metadata"]["labels"] = own["metadata"]["labels"]
    kube.apply(look_alike)
    assert "not the run" in with_reason(kube, "evalrun", "look-alike", "ReferenceNotReady")["message"]
    assert json.loads(server.get("/report"))["fair"] == len(LABELLED) + 1

    # Labels that the judge disagrees with: the earlier calibration must not carry the next run.
    kube.kubectl("delete", "evaluator", "lax", "away")
    kube.apply(dataset("labelled", [row | {"label": not row["label"]} for row in LABELLED]))
    kube.apply(run("later", evaluators=["fair"]))
    ended(kube, "later")
    assert outcome(kube, "later") == "approvalRequired"
    with_reason(kube, "evaluator", "fair", "CalibrationFailed")
