"""Votes, settlements and agreement, over random courses of a review."""

import random
import shutil
import time

import pytest
from statsmodels.stats.inter_rater import fleiss_kappa

from evalops.api.base import Metadata, timestamp
from evalops.api.plan import Ending
from evalops.api.review import Label, Review, ReviewSpec
from evalops.reviews import sitting as sittings
from evalops.reviews.agreement import agreement_among
from evalops.reviews.sitting import Sitting
from evalops.reviews.tally import Tally
from evalops.store.attempts import Attempts
from evalops.store.directory import DirectoryStore
from evalops.store.evidence import Evidence
from tests.reviews.panel import ROWS, reviewed


def sitting_of(project, count, rows=ROWS):
    """In a namespace, as on a cluster."""
    project.run(reviewed(rows, human={"reviewers": {"count": count}}))
    shutil.move(project.folder / ".evalops/_local", project.folder / ".evalops/team")
    return Sitting(*Evidence(DirectoryStore(project.folder / ".evalops"), "team").find_run("candidate"))


def review(sitting, reviewer, labels, made=None, **fields):
    labels = [Label(case_id=case, passed=passed) for case, passed in labels]
    fields = {"run": "candidate", "run_uid": sitting.plan.run.uid, "evaluator": "check", **fields}
    metadata = Metadata(name="review", uid=str(random.random()), creation_timestamp=made or timestamp())
    return Review(metadata=metadata, spec=ReviewSpec(reviewer=reviewer, labels=labels, **fields))


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_an_answer_takes_enough_distinct_people_and_each_one_s_first_word(project, count):
    sitting, chance = sitting_of(project, count), random.Random(count)
    for _ in range(200):
        tally, blind = (Tally(sitting.plan, sitting.run.ending(), sitting.tally.questions) for _ in range(2))
        first_words = {case: {} for case in "abc"}
        for _ in range(chance.randrange(12)):
            who = f"reviewer-{chance.randrange(5)}"
            labels = [(chance.choice("abc"), chance.random() < 0.7) for _ in range(chance.randint(1, 4))]
            tally.add(ballot := tally.ballot(review(sitting, who, labels), verified=True))
            blind.add(ballot.blind())
            for case, passed in labels:
                first_words[case].setdefault(who, passed)
        for place, words in enumerate(list(each.values()) for each in first_words.values()):
            heard = words[: count + 1]
            majority = [heard.count(True) > heard.count(False)] if len(heard) > count else []
            expected = words[count - 1 : count] if len(set(words[:count])) == 1 else majority
            assert [tally.verdict(place)] == (expected or [None])
            assert (place in blind.settled, blind.votes[place]) == (bool(expected), [])


def test_agreement_is_fleiss_s():
    chance = random.Random(0)
    for raters in (2, 3, 5):
        passes = [chance.randint(0, raters) for _ in range(40)]
        assert agreement_among(passes, raters)[1] == pytest.approx(fleiss_kappa([[n, raters - n] for n in passes]))
    assert agreement_among([2, 2], 2) == (1, None)


def test_reviews_that_count_for_nothing(project):
    sitting, passing = sitting_of(project, 1), [("a", True)]
    faults = {
        "OtherRun": review(sitting, "first", passing, run_uid="earlier"),
        "NotAsked": review(sitting, "first", passing, evaluator="other"),
        "TooEarly": review(sitting, "first", passing, "2020-01-01T00:00:00Z"),
        "TooLate": review(sitting, "first", passing, "2999-01-01T00:00:00Z"),
        "UnknownCase": review(sitting, "first", [*passing, ("z", True)]),
    }
    assert [sitting.hear(each, verified=True).reason for each in faults.values()] == list(faults)
    assert sitting.tally.ballots == []


def test_two_writers_lose_no_ballot_and_count_nobody_twice(project):
    one = sitting_of(project, 2)
    other, twice = Sitting(one.run, one.plan), review(one, "second", [("a", True)])
    one.hear(review(one, "first", [("a", True)]), verified=True)
    assert other.hear(review(one, "first", [("a", True)]), verified=True).reason == "NothingNew"
    assert [each.hear(twice, verified=True).reason for each in (other, one, one)] == ["Counted"] * 3
    assert [vote.reviewer for vote in Sitting(one.run, one.plan).tally.votes[0]] == ["first", "second"]


@pytest.mark.parametrize(("votes", "remembered"), [([False], True), ([True], False), ([False, True, True], False)])
def test_cancelling_hides_no_critical_vote_from_later_attempts(project, votes, remembered):
    sitting = sitting_of(project, 2, [ROWS[0] | {"risk": "critical"}, ROWS[1]])
    for number, passed in enumerate(votes):
        sitting.hear(review(sitting, f"reviewer-{number}", [("a", passed)]), verified=True)
    sitting.close_if_due(time.time(), Ending(phase="Cancelled", reason="Cancelled", message=""))
    later = sitting.plan.model_copy(update={"run": Metadata(name="later", uid="later")})
    assert Attempts(sitting.run.namespace, later).others_with_critical_failure() == ["candidate"] * remembered


def test_too_much_to_review_fails_the_run(project, monkeypatch):
    monkeypatch.setattr(sittings, "MAX_QUESTIONS", 2)
    ran = project.run(reviewed())
    assert (ran.code, ran.status["phase"], ran.status["conditions"][0]["reason"]) == (3, "Failed", "TooMuchToReview")


@pytest.mark.parametrize("votes", ["FFFPP", "PFFP"])
def test_a_last_pass_does_not_hide_a_critical_failure(project, votes):
    sitting = sitting_of(project, len(votes) - 1)
    tally = sitting.tally
    tally.questions = [each.model_copy(update={"critical": True}) for each in tally.questions]
    for who, vote in enumerate(votes):
        ballot = tally.ballot(review(sitting, f"reviewer-{who}", [("a", vote == "P")]), verified=True)
        before = tally.fails_critically(ballot)
        tally.add(ballot)
    assert (tally.verdict(0), before, tally.fails_critically(ballot)) == (False, True, True)
