"""A judge's calibration: the one that stands, the run that makes a new one, and its record.

A calibration is an ordinary pinned run of the judge on recorded, labelled answers. Its figures are written once, in
numbered records under a digest of all that could change the judge's behaviour.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from evalops.analysis.calibration import check_labelled, figures_of, judged, shortfalls
from evalops.api.base import Metadata, Model, digest_of, timestamp
from evalops.api.evaluator import Evaluator
from evalops.api.execution import Execution
from evalops.api.fields import seconds
from evalops.api.judge import CalibrationStatus
from evalops.api.plan import Ending, Inputs, Plan, plan_digest
from evalops.api.run import EvalRun, EvalRunSpec
from evalops.api.targets import RecordedTarget, Target
from evalops.datasets.holdouts import UNSAID, withholds
from evalops.errors import InputError
from evalops.evaluators.judging import PROMPT_VERSION, UNUSABLE_REPLY
from evalops.planning.resolve import Lookup, ReadConfigMap, UnresolvedError, resolve
from evalops.store.evidence import Evidence, Folder, hex_of
from evalops.text import plural, shorten

_NOT_THE_ENDPOINT = {"credential", "limits", "prices", "tls", "egress", "allow_containers"}
_LONGEST = 100 * 365 * 86400.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 30, 3600


class Attempt(Model):
    """A run that the operator made to calibrate a judge."""

    name: str
    uid: str
    at: str
    failures: int  # attempts in a row before it that gave no calibration


@dataclass(frozen=True)
class Standing:
    """With none of `current`, `next_run` and `retry_at`, the attempt is under way."""

    latest: CalibrationStatus | None
    current: CalibrationStatus | None
    attempt: Attempt | None  # the newest
    next_attempt: str  # where the store is to keep it
    next_run: EvalRun | None = None
    retry_at: datetime | None = None
    failures: int = 0
    fault: str | None = None


def needs_calibration(evaluator: Evaluator) -> bool:
    judge = evaluator.spec.any_judge
    return judge is not None and judge.calibration is not None


def with_calibrations(inputs: Inputs, calibrations: Mapping[str, CalibrationStatus | None]) -> Inputs:
    """What a run is pinned with. A judge that is left out counts as not calibrated."""
    evaluators = [each.model_copy(update={"calibration": calibrations.get(each.name)}) for each in inputs.evaluators]
    return inputs.model_copy(update={"evaluators": evaluators})


class Calibrator:
    """For one judge, with its Provider and Dataset as they are now. Methods block.

    Making one raises UnresolvedError, with a path within the Evaluator, while either is missing or not ready.
    """

    def __init__(
        self, evaluator: Evaluator, evidence: Evidence, lookup: Lookup, read_config_map: ReadConfigMap
    ) -> None:
        judge = evaluator.spec.any_judge
        if judge is None or judge.calibration is None:
            raise ValueError(f"Evaluator {evaluator.name} has no calibration")
        self._evaluator, self._evidence, self._required = evaluator, evidence, judge.calibration
        self._pairwise = evaluator.spec.needs_baseline()
        self.dataset_path = ("spec", evaluator.spec.kind, "calibration", "dataset")
        spec = EvalRunSpec(
            datasets=[judge.calibration.dataset], evaluators=[evaluator.name], target=Target(recorded=RecordedTarget())
        )
        try:
            inputs = resolve(
                spec, lambda kind, name: evaluator if kind is Evaluator else lookup(kind, name), read_config_map
            )
        except UnresolvedError as error:
            path = self.dataset_path if "datasets" in error.path else ("spec", evaluator.spec.kind, "provider")
            raise UnresolvedError(error.reason, path, str(error)) from None
        (self._dataset,), (pinned,), (provider,) = inputs.datasets, inputs.evaluators, inputs.providers
        endpoint = provider.spec.model_dump(mode="json", exclude_defaults=True, exclude=_NOT_THE_ENDPOINT)
        self.digest = digest_of([pinned.digest, endpoint, PROMPT_VERSION, self._dataset.digest, self._dataset.stage])
        on_every_case = pinned.spec.model_copy(
            update={"select": None, "advisory": False, "each_turn": False, "review": None}
        )
        # The run must be pinned with these. Resolving its spec again would bring the judge's `select` back.
        self.inputs = inputs.model_copy(update={"evaluators": [pinned.model_copy(update={"spec": on_every_case})]})
        self._spec = spec.model_copy(update={"components": {"calibration": self.digest}})
        self._folder = f"calibrations/{hex_of(self.digest)}"
        self._records = Folder(evidence.store, f"{evidence.path}/{self._folder}")
        self._is_withheld = withholds(evidence, self._dataset.purpose)

    def latest(self) -> CalibrationStatus | None:
        """What the Evaluator's status shows. It may have expired, or be an error."""
        return self._newest()[1]

    def current(self, now: datetime | None = None) -> CalibrationStatus | None:
        """The one that stands, passed or failed. If there is none, `next_run` must be made."""
        latest = self.latest()
        return latest if latest and _stands(latest, now or datetime.now(UTC)) else None

    def standing(self, living: Container[str] | None = None) -> Standing:
        """On a cluster. It records an attempt that has ended. One whose UID is not among `living` has been lost."""
        names = self._records.list("attempts")
        attempt = self._records.load(f"attempts/{names[-1]}", Attempt) if names else None
        ending = self._evidence.run(attempt.uid).ending() if attempt else None
        recorded = attempt and ending and self._evidence.run(attempt.uid).has("plan.json") and self.record(attempt.uid)
        now, latest = datetime.now(UTC), self.latest()
        current = latest if latest and _stands(latest, now) else None
        standing = Standing(latest, current, attempt, f"{self._folder}/attempts/{len(names):08}.json")
        if current or (attempt and not ending and (living is None or attempt.uid in living)):
            return standing
        if attempt and not (recorded and recorded.run_uid == attempt.uid and recorded.outcome != "error"):
            pause = timedelta(seconds=min(FIRST_RETRY_SECONDS * 2 ** min(attempt.failures, 16), LAST_RETRY_SECONDS))
            fault = recorded.message if recorded else ending.message if ending else f"run {attempt.name} was deleted"
            standing = replace(standing, failures=attempt.failures + 1, fault=fault)
            if (due := datetime.fromisoformat((ending and ending.at) or attempt.at) + pause) > now:
                return replace(standing, retry_at=due)
        return replace(standing, next_run=self.next_run())

    def check_dataset(self) -> None:
        """Raises InputError if its cases cannot measure a judge, which is best known before any call is paid for."""
        cases = (case for case in self._evidence.cases(self._dataset.digest) if case.state == "approved")
        try:
            check_labelled(cases, self._pairwise)
        except ValueError as error:
            cause = UNSAID if self._is_withheld else error
            raise InputError(f"Dataset {self._dataset.name} cannot calibrate a judge: {cause}") from None

    def next_run(self, execution: Execution | None = None) -> EvalRun:
        """To be given a UID and pinned with `inputs`. Its name stays the same until a run is recorded."""
        self.check_dataset()
        metadata = self._evaluator.metadata
        name = f"{metadata.name[:28].rstrip('-')}-calibration-{hex_of(self.digest)[:8]}-{self._newest()[0] + 1}"
        spec = self._spec.model_copy(update={"execution": execution or Execution()})
        return EvalRun(metadata=Metadata(name=name, namespace=metadata.namespace), spec=spec)

    def record(self, uid: str) -> CalibrationStatus:
        """Takes a run that has ended, and gives the latest calibration. Raises InputError for any other run.

        One that stands is never replaced, so running a judge again and again cannot win it a pass.
        """
        run = self._evidence.run(uid)
        plan, ending = run.plan(), run.ending()
        if plan is None or ending is None:
            raise InputError(f"run {uid} has not ended")
        self._accept(plan)
        count, latest = self._newest()
        ended = ending.at or plan.started_at
        if latest and (latest.run_uid == uid or latest.calibrated_at > ended or _stands(latest, datetime.now(UTC))):
            return latest
        return self._records.save(f"records/{count:08}.json", self._assess(plan, ending))

    def _newest(self) -> tuple[int, CalibrationStatus | None]:
        names = self._records.list("records")
        return len(names), self._records.load(f"records/{names[-1]}", CalibrationStatus) if names else None

    def _accept(self, plan: Plan) -> None:
        specs = [[each.spec.digest() for each in inputs.evaluators] for inputs in (plan.inputs, self.inputs)]
        if plan.digest != plan_digest(self._spec, self.inputs) or specs[0] != specs[1]:
            raise InputError(f"run {plan.run.name} is not the calibration run of {self._evaluator.name} as it is now")
        if plan.candidate.cached:
            raise InputError(f"run {plan.run.name} used cached replies, so it does not show how the judge is now")

    def _assess(self, plan: Plan, ending: Ending) -> CalibrationStatus:
        cases, at_best, unheard, cause = [], [], 0, None
        for result in self._evidence.run(plan.run.uid).results(plan, ending.message):
            case, evaluation = judged(result, self._pairwise), result.evaluations[0]
            silent = evaluation.outcome == "error" and UNUSABLE_REPLY not in evaluation.labels
            cases.append(case)
            at_best.append(case.as_labelled() if silent else case)
            if silent:
                unheard, cause = unheard + 1, cause or (UNSAID if self._is_withheld else evaluation.reason)
        figures = figures_of(cases)
        missed = shortfalls(figures, self._required)
        outcome: Literal["passed", "failed", "error"] = "failed" if missed else "passed"
        message = "; ".join(missed) or f"the judge met both thresholds on {plural(len(cases), 'case')}"
        # As with a rule's unknowns: it stands only if the replies that never came could not have changed it.
        if ending.phase != "Completed" or (missed and not shortfalls(figures_of(at_best), self._required)):
            outcome, message = "error", f"{plural(unheard, 'case')} could not be judged: {cause or ending.message}"
        elif self._dataset.stage != "active":
            outcome, message = "failed", f"Dataset {self._dataset.name} is {self._dataset.stage}, not active; {message}"
        ended = ending.at or plan.started_at
        age = 0 if outcome == "error" else min(seconds(self._required.max_age), _LONGEST)
        return CalibrationStatus.model_validate(
            {
                **dict(figures),
                "outcome": outcome,
                "message": shorten(message, 500),
                "digest": self.digest,
                "run": plan.run.name,
                "run_uid": plan.run.uid,
                "calibrated_at": ended,
                "expires_at": timestamp(datetime.fromisoformat(ended) + timedelta(seconds=age)),
            }
        )


def _stands(calibration: CalibrationStatus, now: datetime) -> bool:
    return calibration.outcome != "error" and timestamp(now) < calibration.expires_at
