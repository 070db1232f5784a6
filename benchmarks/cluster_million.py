"""A million recorded cases: their time, the memory of the operator and the runners, and what other runs feel of it."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, pairwise
from typing import NamedTuple

from benchmarks.on_cluster import (
    MODEL_SERVER,
    Peak,
    await_pass,
    namespaces,
    operator_uid,
    peaks,
    print_table,
    pushed,
)
from tests.cluster.evaluations import definitions, provider, run
from tests.cluster.servers import serve
from tests.project import manifest

SMALL, LARGE, MODEL_CASES, SCRIPT_CASES = 100_000, 1_000_000, 30_000, 1000
MAX_RATIO, MAX_OPERATOR_MIB, MAX_RUNNER_MIB, MAX_DELAY = 12, 512, 128, 1
STAGES = ("reading", "pinning", "running", "concluding")
_numbers = count()


@dataclass
class Measured:
    moments: list[float]  # between the STAGES, and at both ends
    operator: Peak
    runner: Peak  # the largest

    @property
    def seconds(self):
        return self.moments[-1] - self.moments[0]

    def cells(self):
        times = (self.seconds, *(end - start for start, end in pairwise(self.moments)))
        return *(f"{each:.1f}" for each in times), f"{self.operator.own:.0f}", f"{self.operator.cache:.0f}"


class SmallRun(NamedTuple):
    applied: float
    to_job: float
    to_verdict: float


def rows(cases):
    for n in range(cases):
        question = f"Order {n} had {n % 97} items at {n % 89} dollars each, and {n % 7} came back. What is the refund?"
        yield {"input": question, "expected": str(n % 7 * (n % 89))}


def recorded(cases, salt):
    """One in a hundred is wrong. The salt makes the dataset one that the operator has not read."""
    for n, row in enumerate(rows(cases)):
        yield row | {"id": f"{salt}-{n}", "output": row["expected"] if n % 100 else "none"}


def await_plan(kube, name):
    """The status names the plan once the Job is made."""
    kube.kubectl("wait", "--for=jsonpath={.status.planDigest}", f"evalrun/{name}", "--timeout=300s")


def measure(kube, dataset, passes, **spec):
    name = dataset["metadata"]["name"]
    with peaks() as pods:
        moments = [time.time()]
        kube.apply(dataset, run(name, datasets=[name], **spec))
        kube.kubectl("wait", "--for=condition=Ready", f"dataset/{name}", "--timeout=300s")
        moments.append(time.time())
        await_plan(kube, name)
        moments.append(time.time())
        await_pass(kube, name)
        ended = time.time()
    assert kube.get("evalrun", name)["status"]["summary"]["passed"] == passes
    runners = [pods[pod["metadata"]["uid"]] for pod in kube.items("pods", f"evalops.io/run={name}")]
    moments += [min(ended, max(runner.busy_until for runner in runners)), ended]
    return Measured(moments, pods[operator_uid()], max(runners, key=lambda runner: runner.charged))


def small_run(kube):
    name, started = f"small-{next(_numbers)}", time.time()
    kube.apply(run(name))
    await_plan(kube, name)
    has_job = time.time()
    await_pass(kube, name)
    return SmallRun(started, has_job - started, time.time() - started)


def disturb(kube, other):
    """Another namespace applies one small run after another. Gives the median one alone, and each stage's slowest."""
    dataset, beside = pushed(kube, "disturbing", recorded(LARGE, "disturbing")), []
    alone = sorted((small_run(other) for _ in range(5)), key=lambda each: each.to_verdict)[2]
    with ThreadPoolExecutor() as pool:
        large = pool.submit(measure, kube, dataset, LARGE * 0.99)
        while not large.done():
            beside.append(small_run(other))

    def slowest(since, until):
        during = (each for each in beside if since - each.to_verdict <= each.applied <= until)
        return max(during, key=lambda each: each.to_verdict, default=alone)

    return large.result(), alone, [slowest(*stage) for stage in pairwise(large.result().moments)]


def other_pods(kube, image):
    model = serve(kube, image, MODEL_SERVER)
    script = manifest("Evaluator", "script", script={"source": "def evaluate(case, result):\n    return True"})
    kube.apply(provider(model.url), script)
    echoes = ({"input": row["input"], "expected": row["input"]} for row in rows(MODEL_CASES))
    target, one = {"model": {"provider": "llm", "name": "0-1"}}, {"shards": 1}
    called = measure(kube, pushed(kube, "model", echoes), MODEL_CASES, target=target, execution=one)
    dataset = pushed(kube, "script", recorded(SCRIPT_CASES, "script"))
    return called, measure(kube, dataset, SCRIPT_CASES, evaluators=["script"], execution=one)


def main():
    with namespaces(2) as (image, kube, other):
        gate = manifest("Gate", "release", rules=[{"name": "most", "metric": "passRate", "min": 0.98}])
        kube.apply(definitions()[1], gate)
        other.apply(*definitions())
        small, large = (measure(kube, pushed(kube, f"of-{n}", recorded(n, n)), n * 0.99) for n in (SMALL, LARGE))
        disturbing, alone, beside = disturb(kube, other)
        called, scripted = other_pods(kube, image)
    sized = {f"{SMALL:,} recorded": small, f"{LARGE:,} recorded": large, "the same, beside small runs": disturbing}
    print_table(
        ["Cases, in 4 shards", "Apply to verdict, s", *STAGES, "Operator, MiB", "Its page cache"],
        *([name, *each.cells()] for name, each in sized.items()),
    )
    print_table(
        ["A small run, seconds from apply", "undisturbed", *STAGES],
        ["to its Job", *(f"{each.to_job:.1f}" for each in (alone, *beside))],
        ["to its verdict", *(f"{each.to_verdict:.1f}" for each in (alone, *beside))],
    )
    runners = {
        f"{SMALL // 4:,} recorded": small.runner,
        f"{LARGE // 4:,} recorded": large.runner,
        f"{MODEL_CASES:,} of a `model` target": called.runner,
        f"{SCRIPT_CASES:,} recorded, with a sandbox container": scripted.runner,
    }
    print_table(
        ["A runner pod's cases", "Own memory, MiB", "Page cache", "The cgroup's peak"],
        *([name, f"{pod.own:.0f}", f"{pod.cache:.0f}", f"{pod.charged:.0f}"] for name, pod in runners.items()),
    )
    targets = {
        "Ten times the cases, times as long": (large.seconds / small.seconds, MAX_RATIO),
        "The operator's pod, MiB": (max(each.operator.own for each in sized.values()), MAX_OPERATOR_MIB),
        "The longest delay of another run, s": (max(each.to_verdict for each in beside) - alone.to_verdict, MAX_DELAY),
        "A runner pod, MiB": (max(pod.own for pod in runners.values()), MAX_RUNNER_MIB),
    }
    print_table(
        ["Measure", "Figure", "At most"], *([name, f"{got:.1f}", most] for name, (got, most) in targets.items())
    )
    sys.exit(any(got > most for got, most in targets.values()))


if __name__ == "__main__":
    main()
