import json
import random
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from evalops.api.evaluator import Evaluator
from evalops.api.gate_result import GateResult
from evalops.cli.catalog import Catalog
from evalops.cli.local_run import Options, run_here
from evalops.cli.options import open_evidence
from evalops.errors import InputError
from evalops.lifecycle import calibration
from evalops.manifests.load import Loaded, load_manifests
from tests.evaluators.scoring import dataset, judge, says, section, suite
from tests.lifecycle.test_approvals import approval, hearing
from tests.project import manifest
from tests.scripted_server import chat

REQUIRED = {"dataset": "labelled", "minAgreement": 0.75, "maxFalsePass": 0.25}
LABELLED = [{"output": f"kind {n}", "label": True} for n in range(4)]
LABELLED += [{"output": f"rude {n}", "label": "FAIL"} for n in range(4)]


def fair(call):
    return says(passed="kind" in section(call, "answer"))


def manifests(project, server, labelled=LABELLED, required=None, kind="judge", spec=None, provider=None, **run):
    evaluator = judge(kind, calibration=REQUIRED | (required or {})) | (spec or {})
    others = (server.provider(**(provider or {})), dataset(project, "labelled", labelled))
    rows = [{"output": "kind words", "baselineOutput": "words", "risk": "high"}]
    return suite(project, rows, evaluator, *others, execution={"retries": 0}, **run)


def run(project, server, *options, **changes):
    """The exit code, the calibration, and how many calls were made."""
    server.calls.clear()
    ran = project.run(manifests(project, server, **changes), *options)
    return ran.code, ran.get("Evaluator")["status"]["calibration"], len(server.calls)


def test_a_judge_is_calibrated_once_until_something_that_matters_changes(project, server, monkeypatch):
    server.reply = fair
    code, status, calls = run(project, server)
    assert (code, status["outcome"], status["agreement"], status["kappa"], calls) == (0, "passed", 1, 1, 9)
    assert len(project.results(status["run"])) == 8
    assert run(project, server, provider={"limits": {"concurrency": 2}}) == (0, status, 1)
    changes = [
        {"spec": judge(rubric="It is kind.", calibration=REQUIRED)},
        {"provider": {"url": f"{server.url}/v2"}},
        {"labelled": [*LABELLED[:-1], {"output": "rude too", "label": False}]},
        {"spec": {"select": {"where": "case.risk == 'high'"}}},  # which no labelled case is
    ]
    assert [run(project, server, **change)[::2] for change in changes] == [(0, 9)] * 4
    monkeypatch.setattr(calibration, "PROMPT_VERSION", 0)
    assert run(project, server)[::2] == (0, 9)


def test_it_is_calibrated_again_after_max_age(project, server):
    server.reply = fair
    assert run(project, server, required={"maxAge": "1s"})[1]["outcome"] == "passed"
    time.sleep(1)
    server.reply = lambda _: says(passed=True)
    code, status, calls = run(project, server, required={"maxAge": "1s"})
    assert (code, status["outcome"], calls) == (4, "failed", 9)


def test_a_failed_calibration_stands_and_needs_an_approval(project, server):
    server.reply = lambda _: says(passed=True)
    code, status, _ = run(project, server)
    assert (code, status["agreement"], status["kappa"], status["falsePassRate"]) == (4, 0.5, 0, 1)
    server.reply = fair
    assert run(project, server) == (4, status, 1)


@pytest.mark.parametrize(
    ("passed", "rule", "outcome"),
    [
        (True, {}, "approvalRequired"),
        (True, {"evaluator": "it", "metric": "score"}, "approvalRequired"),
        (False, {}, "blocked"),
        (True, {"action": "warn"}, "passed"),
        (True, {"evaluator": "plain"}, "passed"),
    ],
)
def test_a_judge_with_no_calibration(project, server, passed, rule, outcome):
    server.reply = lambda _: says(passed=passed)
    others = (server.provider(), manifest("Evaluator", "plain", checks=[{"type": "pii"}]))
    evaluator = judge() | {"stage": "calibrated"}  # saying so does not make it so
    ran = project.run(suite(project, [{"output": "Hi"}], evaluator, *others, rule=rule, evaluators=["it", "plain"]))
    assert ran.verdict["outcome"] == outcome


def test_unusable_replies_count_against_the_judge(project, server):
    server.reply = lambda call: chat("Hm.") if section(call, "answer") in ("rude 0", "rude 1", "kind 0") else fair(call)
    code, status, _ = run(project, server)
    figures = [status[name] for name in ("outcome", "unusable", "agreement", "falsePassRate", "falseFailRate")]
    assert (code, figures) == (4, ["failed", 3, 5 / 8, 0.5, 0.25])


@pytest.mark.parametrize("status", [503, 401])
def test_an_outage_does_not_stand(project, server, status):
    server.reply = lambda call: web.Response(status=status) if "rude" in section(call, "answer") else fair(call)
    code, during, _ = run(project, server)
    assert (code, during["outcome"]) == (4, "error")
    assert str(status) in during["message"]
    server.reply = fair
    code, after, calls = run(project, server)
    assert (code, after["outcome"], calls) == (0, "passed", 9)


def test_the_cache_never_answers_a_calibration(project, server):
    server.reply = fair
    run(project, server, "--cache")
    assert run(project, server, "--cache", required={"maxAge": "9d"})[2] == 8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labelled": LABELLED[:4]}, "both labels must occur"),
        ({"labelled": [*LABELLED, {"output": "a", "label": "maybe"}]}, "must be true or false"),
        ({"labelled": [*LABELLED, {"label": True}]}, "has no output"),
        ({"labelled": [{"output": "a", "label": "output"}], "kind": "pairwise"}, "has no baselineOutput"),
        ({"required": {"dataset": "absent"}}, "calibration.dataset: Dataset absent does not exist"),
        ({"required": {"maxFalsePass": None}}, "maxFalsePass: this field is required"),
    ],
)
def test_a_calibration_that_could_show_nothing_is_refused_before_any_call(project, server, change, message):
    ran = project.run(manifests(project, server, **change))
    assert (ran.code, message in ran.err, server.calls) == (2, True, []), ran.err


def test_labels_that_are_still_a_draft_vouch_for_nothing(project, server):
    server.reply = fair
    objects = manifests(project, server)
    next(each for each in objects if each["metadata"]["name"] == "labelled")["spec"]["stage"] = "draft"
    assert project.run(objects).verdict["outcome"] == "approvalRequired"


def test_only_the_very_run_is_recorded(project, server):
    server.reply = fair
    loaded = load_manifests([project.write("eval.yaml", manifests(project, server))])
    evidence = open_evidence(str(project.folder / ".evalops"))
    (judged,) = loaded.of(Evaluator)
    calibrator = calibration.Calibrator(judged.resource, evidence, Catalog(loaded, evidence).lookup, lambda *_: None)
    wanted, inputs = calibrator.next_run(), calibrator.inputs

    def made(run=wanted, inputs=inputs, cache=False):
        return run_here(Loaded(run, judged.document), inputs, evidence, Options(cache=cache)).run.metadata.uid

    def changed(model, **spec):
        return model.model_copy(update={"spec": type(model.spec).model_validate(model.spec.dump() | spec)})

    easier = inputs.model_copy(update={"evaluators": [changed(inputs.evaluators[0], **judge(rubric="Anything."))]})
    for uid in (made(cache=True), made(changed(wanted, select={"limit": 2})), made(inputs=easier), "unknown"):
        with pytest.raises(InputError):
            calibrator.record(uid)
    assert calibrator.latest() is None
    first = calibrator.record(made())
    assert calibrator.record(made()) == calibrator.current() == first
    assert calibrator.current(datetime.now(UTC) + timedelta(days=31)) is None


@pytest.mark.parametrize("seed", range(3))
def test_figures_agree_with_statsmodels(project, server, seed):
    from statsmodels.stats.inter_rater import cohens_kappa

    generator = random.Random(seed)
    pairs = [(generator.randrange(2), generator.choice((0, 1, 1, 2))) for _ in range(60)]
    replies = [says(passed=False), says(passed=True), chat("Hm.")]
    server.reply = lambda call: replies[int(section(call, "answer").replace("kind words", "1"))]
    _, status, _ = run(project, server, labelled=[{"output": str(said), "label": label} for label, said in pairs])
    table = [[pairs.count((label, said)) for said in range(3)] for label in range(3)]
    assert status["kappa"] == pytest.approx(cohens_kappa(table).kappa)
    assert status["falsePassRate"] == pytest.approx(1 - table[0][0] / sum(table[0]))
    assert status["falseFailRate"] == pytest.approx(1 - table[1][1] / sum(table[1]))


def test_biases_show(project, server):
    sizes = [{"output": "x" * size, "label": label} for size in (1, 9) for label in (True, False)]
    server.reply = lambda call: says(passed=len(section(call, "answer")) > 5)
    assert run(project, server, labelled=sizes)[1]["verbosityBias"] == 1

    pairs = [{"output": "long", "baselineOutput": "s", "label": label} for label in ("output", "baseline")]
    server.reply = lambda call: says(winner="A" if section(call, "answer-A") == "long" else "B")
    status = run(project, server, labelled=pairs, kind="pairwise")[1]
    assert (status["verbosityBias"], status["positionConsistency"]) == (0.5, 1)

    server.reply = lambda _: says(winner="A")  # every pair is a tie, and ties pass
    status = run(project, server, labelled=pairs, kind="pairwise", required={"minAgreement": 0})[1]
    assert (status["positionConsistency"], status["falsePassRate"], status["outcome"]) == (0, 1, "failed")


@pytest.mark.parametrize(
    ("model", "orders", "agreement", "consistency"),
    [("GPT-4", [(95, 0.8977), (96, 0.9179)], 0.955, 0.95), ("PaLM2", [(78, 0.5618), (88, 0.7531)], 0.83, 0.78)],
)
def test_llmbar_replayed(project, server, shared_data, model, orders, agreement, consistency):
    """LLMBar counts PaLM2's two pairs without any verdict as consistent, for 0.80. Here they count against it."""
    recorded = json.loads((shared_data / f"llmbar/Natural/{model}/Vanilla/result.json").read_text())
    by_input = {row["input"]: row for row in recorded}

    def replay(call):
        if (row := by_input.get(section(call, "input"))) is None:
            return says(winner="tie")
        swapped = section(call, "answer-A") != row["output_1"]
        winner = row["results"][-1][f"swap = {swapped}"]["winner"]
        return says(winner="AB"[(winner == "2") != swapped]) if winner else chat("I cannot say.")

    server.reply = replay
    labels = {1: "output", 2: "baseline"}
    rows = [
        {
            "input": row["input"],
            "output": row["output_1"],
            "baselineOutput": row["output_2"],
            "label": labels[row["label"]],
        }
        for row in recorded
    ]
    _, status, _ = run(project, server, labelled=rows, kind="pairwise")
    assert [(order["correct"], round(order["kappa"], 4)) for order in status["orders"]] == orders
    assert (status["agreement"], status["positionConsistency"]) == pytest.approx((agreement, consistency))


def unnamed_judge(project, server, spec, risk, rule=None):
    """The gate's one rule names another evaluator."""
    server.reply = lambda _: says(passed=True)
    others = (server.provider(), manifest("Evaluator", "plain", checks=[{"type": "pii"}]))
    rows, rule = [{"output": "Hi", "risk": risk}, {"output": "Ho"}], {"evaluator": "plain", **(rule or {})}
    return suite(project, rows, judge() | spec, *others, rule=rule, evaluators=["it", "plain"])


@pytest.mark.parametrize(
    ("spec", "risk", "code"),
    [
        ({"severity": "critical"}, "low", 4),
        ({}, "critical", 4),
        ({"select": {"where": "case.risk != 'critical'"}}, "critical", 0),
        ({"severity": "critical", "advisory": True}, "critical", 0),
        ({"severity": "high"}, "high", 0),
    ],
)
def test_an_uncalibrated_judge_cannot_vouch_that_nothing_critical_failed(project, server, spec, risk, code):
    ran = project.run(unnamed_judge(project, server, spec, risk))
    rules = {rule["name"]: rule["outcome"] for rule in ran.verdict["rules"]}
    assert (ran.code, rules) == (
        code,
        {"all": "passed"} | ({"no-critical-failure": "approvalRequired"} if code else {}),
    )
    assert ("judge it has no current, passing calibration" in ran.verdict["conditions"][0]["message"]) == bool(code)


def test_a_calibrated_judge_can_vouch_for_it(project, server):
    server.reply = fair
    assert run(project, server, spec={"severity": "critical"})[0] == 0


def test_an_approval_names_the_check_that_rests_on_the_judge(project, server):
    ran = project.run(unnamed_judge(project, server, {}, "critical", {"name": "no-critical-failure"}))
    verdict = GateResult.model_validate(ran.get("GateResult")).verdict()
    heard = replace(hearing(), verdict=verdict)
    decisions = [heard.decide([approval(rules=[rule.name])]).name for rule in verdict.rules]
    assert [rule.name for rule in verdict.rules] == ["no-critical-failure", "no-critical-failure-2"]
    assert decisions == ["noGo", "conditionalGo"]
    for form in ("html", "markdown", "junit", "json"):
        assert "no-critical-failure-2" in project.cli("report", "candidate", "--format", form).out


def test_a_baseline_that_an_uncalibrated_judge_scored_is_no_measure(project, server):
    server.reply = lambda _: says(passed=False)
    assert run(project, server, "--set", "metadata.name=before")[1]["outcome"] == "failed"
    server.reply = fair
    mended = {"provider": {"url": f"{server.url}/v2"}, "baseline": {"run": "before"}}
    ran = project.run(manifests(project, server, rule={"maxDrop": 0}, **mended))
    assert (ran.code, ran.get("Evaluator")["status"]["calibration"]["outcome"]) == (4, "passed")
    assert "no passing calibration in baseline before" in ran.verdict["rules"][0]["message"]
