"""Runs made of given results, for the tests that need more control or more speed than the command line gives."""

from msgspec.structs import replace

from evalops.analysis.table import NOT_RUN, tabulate
from evalops.api.base import digest_of
from evalops.api.plan import Ending, Plan
from evalops.api.records import Answer, Case, Evaluation, Result, Usage, Work, case_outcome, unanswered
from evalops.lifecycle.conclude import conclusion_of, rules_of

COMPLETED = Ending(phase="Completed", reason="Completed", message="done")
FAILED = Ending.failed("Lost", "a shard was lost")
UNCALIBRATED = {"judge": {"provider": "llm", "model": "arbiter", "rubric": "It is right."}}
OUTCOMES = {"P": "passed", "F": "failed", "E": "error", "R": "needsReview"}


def result(case_id, outcome="P", *, dataset="cases", latency=None, cost=None, score=None, metrics=None, **case):
    """`outcome` is a letter for the evaluator `check`, or a letter for each evaluator by name."""
    letters = {"check": outcome} if isinstance(outcome, str) else outcome
    evaluations = [Evaluation(OUTCOMES[mark], name, score, metrics=metrics or {}) for name, mark in letters.items()]
    overall = case_outcome(each.outcome for each in evaluations if each.evaluator != "advice")
    answer = Answer("", usage=Usage(cost=cost), latency=latency)
    return Result(0, dataset, Case(str(case_id), **case), overall, evaluations, answer=answer)


def results(*cases, **fields):
    """A string of letters for each case, one for each trial."""
    return [result(number, mark, **fields) for number, trials in enumerate(cases) for mark in trials]


def errored(given, cause="the target broke"):
    work = Work(given.dataset, given.case, given.trial)
    return unanswered(given.seq, work, [each.evaluator for each in given.evaluations], cause)


def lost(given):
    return errored(given, NOT_RUN)


def numbered(given):
    return [replace(each, seq=seq) for seq, each in enumerate(given)]


def plan_of(given, rules=(), *, name="candidate", evaluators=None, gates=1, gate=None, cached=False, **run):
    """`evaluators` gives fields by name. The one called `advice` is advisory."""
    evaluators = evaluators or {key: {} for key in sorted({e.evaluator for each in given for e in each.evaluations})}
    methods = {key: x if "judge" in x else {"checks": [{"type": "equals"}], **x} for key, x in evaluators.items()}
    specs = {key: {"advisory": key == "advice", **method} for key, method in methods.items()}
    datasets = sorted({each.dataset for each in given})
    named = [{"name": f"rule-{n}", "metric": "passRate", **rule} for n, rule in enumerate(rules)]
    gate = {"rules": named, **(gate or {})}
    inputs = {
        "datasets": [{"name": key, "digest": digest_of(key), "stage": "active"} for key in datasets],
        "evaluators": [{"name": key, "digest": digest_of(spec), "spec": spec} for key, spec in specs.items()],
        "gates": [{"name": f"gate-{n}", "digest": digest_of(n), "spec": gate} for n in range(gates if rules else 0)],
        "providers": [],
    }
    spec = {"datasets": datasets, "evaluators": list(specs), "target": {"recorded": {}}, **run}
    return Plan.model_validate(
        {"run": {"name": name, "uid": name}, "spec": spec, "inputs": inputs}
        | {"candidate": {"target": spec["target"], "components": spec.get("components", {}), "cached": cached}}
        | {"digest": digest_of(name), "startedAt": "", "results": len(given), "shards": 1, "work": "lists"}
    )


def baseline_table(before, plan, evaluators=None):
    if before is None:
        return None
    return tabulate(plan_of(before, name="before", evaluators=evaluators), numbered(before), rules_of(plan))


def conclusion(given, *rules, before=None, ending=COMPLETED, **options):
    plan = plan_of(given, rules, **options)
    baseline = baseline_table(before, plan)
    return conclusion_of(plan, ending, numbered(given), baseline)


def verdict(given, *rules, **options):
    return conclusion(given, *rules, **options).verdicts[0]


def ruling(given, rule, **options):
    return verdict(given, rule, **options).rules[0]
