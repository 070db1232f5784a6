"""Whether a binder's ballots give its labels, and its approvals its decisions."""

from collections.abc import Callable, Iterator

from evalops.api.base import moment
from evalops.lifecycle.approvals import Hearing
from evalops.reports.subject import Subject
from evalops.reviews.sitting import Sitting, closing_of, docket_of
from evalops.store.decisions import approvals_behind
from evalops.store.reviews import CLOSING, DOCKET


def discrepancies(run: Subject, same: Callable[[object, object], bool]) -> Iterator[str]:
    if closing := run.folder.closing():
        run.folder.open(DOCKET).close()  # a Sitting would write one that is missing
        tally = Sitting(run.folder, run.plan).tally
        if list(tally.questions) != docket_of(run.folder.stored(run.plan), run.plan):
            yield f"{run.folder.path}/{DOCKET} differs from what the results ask"
        fresh = closing_of(tally, closing.ending)
        unsettled = any(each.outcome == "error" for each in fresh.settlements)
        if not same(closing.dump(), fresh.dump()) or (unsettled and closing.ending.phase == "Completed"):
            yield f"{run.folder.path}/{CLOSING} differs from what the ballots give"
    for gate, verdict in zip(run.plan.inputs.gates, run.verdicts, strict=True):
        if (record := run.decisions.get(gate.name)) and (approvals := approvals_behind(run.folder, record)):
            # Each counted when it was recorded, which was up to a second or so after it was heard.
            then = min(moment(record.at), *(moment(each.spec.expires_at) - 1 for each in approvals))
            given = Hearing(verdict, gate.spec.approval, approvals[0].spec.gate_result_uid, 0, then).decide(approvals)
            is_borne_out = (given.name, given.expires_at, given.scopes) == (
                record.decision,
                record.expires_at,
                record.scopes,
            )
        else:
            is_borne_out = record is None or record.decision == "noGo"
        if not is_borne_out:
            yield f"the last of {run.folder.path}/decisions/{gate.name} differs from what the approvals give"
