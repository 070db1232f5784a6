"""Which of a task's earlier runs may be deleted. No I/O."""

from evalops.kube.api import Body


def has_ended(run: Body) -> bool:
    return "completedAt" in run["status"] or run["status"].get("phase") == "Failed"


def surplus(earlier: list[Body], limit: int, runs: list[Body], tasks: list[Body]) -> list[Body]:
    """`runs` and `tasks` are all of the namespace's."""
    ended = sorted(filter(has_ended, earlier), key=_age, reverse=True)
    passed = [run for run in ended if _has_passed(run)]
    current = {task["status"].get("run", {}).get("uid") for task in tasks}
    live = [run for run in runs if not has_ended(run) or run["metadata"]["uid"] in current]
    in_use = {run["status"].get("summary", {}).get("comparison", {}).get("baseline") for run in live}
    # What was promoted last is probably what is serving, and a promotion check wants its run alive.
    in_use.add(_first([run for run in ended if _is_ready(run)]))
    for spec in [*(run["spec"] for run in live), *(task["spec"]["template"]["spec"] for task in tasks)]:
        baseline = spec.get("baseline", {})
        in_use |= {baseline.get("run"), spec["target"].get("recorded", {}).get("run")}
        if selector := baseline.get("selector"):
            in_use.add(_first([run for run in passed if selector.items() <= run["metadata"].get("labels", {}).items()]))
    return [run for run in ended[limit:] if run["metadata"]["name"] not in in_use]


def _age(run: Body) -> tuple[str, str]:
    return run["metadata"]["creationTimestamp"], run["status"].get("completedAt", "")


def _first(runs: list[Body]) -> str | None:
    return runs[0]["metadata"]["name"] if runs else None


def _has_passed(run: Body) -> bool:
    outcomes = {gate["outcome"] for gate in run["status"].get("gates", ())}
    return run["status"].get("phase") == "Completed" and outcomes <= {"passed"}


def _is_ready(run: Body) -> bool:
    return any((each["type"], each["status"]) == ("Ready", "True") for each in run["status"].get("conditions", ()))
