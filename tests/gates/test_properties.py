"""What must hold for every run and every gate."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalops.analysis.table import tabulate
from evalops.gates.facts import Facts
from evalops.gates.watcher import Watcher
from evalops.lifecycle.conclude import conclusion_of, rules_of
from tests.gates.runs import COMPLETED, FAILED, baseline_table, errored, lost, numbered, plan_of, result, results

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120, suppress_health_check=HealthCheck)

RATES = ["passRate", "pass@2", "pass^2"]
WITH_INTERVAL = [*RATES, "score", "words", "failures", "criticalFailures", "cost"]
METRICS = [*WITH_INTERVAL, "regressions", "latencyP50", "latencyP95", "costPerPass"]
EVALUATORS = {"check": {}, "other": {"severity": "high"}}


@st.composite
def runs(draw, cases):
    """Trials may be ragged. The seed stands in for many draws, which would cost more than the verdicts."""
    random = draw(st.randoms(use_true_random=True))
    marks, trials = random.choice(["P", "PPPPPPPF", "PPPPFFE", "PFFF"]), random.choice([[1], [2], [4], [2, 3, 6]])
    scores = random.choice([[None], [0.9], [0.1, 0.12, 1.0], [0.0, 0.3, 0.8, 0.95]])
    return numbered(
        result(
            case,
            {"check": random.choice(marks), **({"other": random.choice(marks + "PPPP")} if case % 2 else {})},
            score=random.choice(scores),
            metrics={"words": random.choice([0.0, 0.5, 4.0])},
            latency=random.random(),
            cost=random.random() / 8,
            scenario="ab"[case % 3 == 0],
            risk="critical" if case == 11 else "high" if case % 2 else "low",
        )
        for case in range(cases)
        for _ in range(random.choice(trials))
    )


@st.composite
def rules(draw, metrics=METRICS, thresholds=("min", "max", "maxDrop"), actions=("block", "block", "requireApproval")):
    random = draw(st.randoms(use_true_random=True))
    metric = random.choice(metrics)
    names = [name for name in thresholds if (metric, name) != ("regressions", "maxDrop")]
    names = random.sample(names, min(len(names), random.choice([1, 1, 1, 2])))
    scale = 1 if metric in (*RATES, "score") else random.choice([1, 5])
    rule = dict(zip(sorted(names, reverse=True), sorted(scale * random.random() for _ in names), strict=True))
    if metric in WITH_INTERVAL and random.random() < 0.6 and ("max" not in rule or len(rule) == 1):
        rule["bound"] = "upper" if "max" in rule else "lower"
    scope = random.choice([{}, {}, {"by": "scenario"}, {"where": "case.risk == 'high'"}, {"evaluator": "other"}])
    named = {"evaluator": "check"} if metric == "words" else {}
    return {"metric": metric, "action": random.choice(actions), **rule, **scope, **named}


pairs_of_runs = st.integers(1, 14).flatmap(lambda cases: st.tuples(runs(cases), runs(cases)))


class Trial:
    def __init__(self, now, before, gate_rules):
        self.plan = plan_of(now, gate_rules, evaluators=EVALUATORS)
        self.baseline = baseline_table(before, self.plan, EVALUATORS)

    def conclude(self, given, ending=COMPLETED):
        return conclusion_of(self.plan, ending, given, self.baseline)

    def passed(self, given):
        (verdict,) = self.conclude(given).verdicts
        return {rule.name for rule in verdict.rules if rule.outcome == "passed"} | {verdict.outcome} & {"passed"}

    def watcher(self, given):
        return Watcher(Facts(tabulate(self.plan, map(lost, given), rules_of(self.plan)), self.baseline))


@seeded
@given(pairs_of_runs, st.lists(rules(), min_size=6, max_size=6), st.randoms(use_true_random=True))
def test_an_error_or_a_lost_result_never_helps(both, gate_rules, random):
    trial, now = Trial(*both, gate_rules), list(both[0])
    passed = trial.passed(now)
    for row in random.sample(range(len(now)), min(3, len(now))):
        now[row] = random.choice([errored, lost])(now[row])
        passed, earlier = trial.passed(now), passed
        assert passed <= earlier


@seeded
@given(pairs_of_runs, st.lists(rules(RATES, ["min"]), min_size=6, max_size=6), st.randoms(use_true_random=True))
def test_a_failure_never_helps_a_min_rule_on_a_rate(both, gate_rules, random):
    trial, now = Trial(*both, gate_rules), list(both[0])
    passed, passes = trial.passed(now), [each for each in now if each.outcome == "passed"]
    for changed in random.sample(passes, min(3, len(passes))):
        changed.outcome = random.choice(changed.evaluations).outcome = "failed"
        passed, earlier = trial.passed(now), passed
        assert passed <= earlier


@settings(seeded, max_examples=40)
@given(pairs_of_runs, st.lists(rules(), min_size=4, max_size=4), st.randoms(use_true_random=True))
def test_the_order_of_arrival_changes_nothing(both, gate_rules, random):
    trial, now = Trial(*both, gate_rules), both[0]
    assert trial.conclude(random.sample(now, len(now))) == trial.conclude(now)


@seeded
@given(pairs_of_runs, st.lists(rules(), min_size=1, max_size=2), st.randoms(use_true_random=True))
def test_the_watcher_stops_exactly_the_runs_that_are_blocked(both, gate_rules, random):
    trial, now = Trial(*both, gate_rules), random.sample(both[0], len(both[0]))
    watcher, done = trial.watcher(now), 0
    while not watcher.blocked and done < len(now):
        done += len(batch := now[done : done + random.randint(1, 12)])
        watcher.feed(batch)
    # Results that were in flight are still stored after the stop.
    for stored in (done, random.randint(done, len(now)), len(now)):
        (verdict,) = trial.conclude([*now[:stored], *map(lost, now[stored:])], FAILED).verdicts
        assert (verdict.outcome == "blocked") == bool(watcher.blocked)


def fed_until_blocked(now, rule, before=None, batch=1, **options):
    now = numbered(now)
    plan = plan_of(now, [rule], **options)
    watcher = Watcher(Facts(tabulate(plan, map(lost, now), rules_of(plan)), baseline_table(before, plan)))
    for done in range(0, len(now) + 1, batch):
        if watcher.blocked:
            return done
        watcher.feed(now[done : done + batch] * 2)
    return None


def test_the_watcher_stops_at_the_first_result_that_settles_it():
    failing = results(*"F" * 20)
    assert fed_until_blocked(failing, {"min": 0.9}) == 3
    assert fed_until_blocked(failing, {"min": 0}, gate={"stage": "draft"}) == 0
    assert fed_until_blocked(failing, {"metric": "regressions", "max": 0}, before=results(*"FP" * 10)) == 2
    assert fed_until_blocked(failing, {"min": 0.9, "action": "requireApproval"}) is None


def test_a_critical_failure_stops_a_large_run_at_once():
    now = [*results(*"F" * 30, *"P" * 30_000)]
    now[25] = result("grave", "F", risk="critical")
    assert fed_until_blocked(now, {"min": 0.5}) == 26
