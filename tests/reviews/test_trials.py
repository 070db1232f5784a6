from evalops.api.review import Label
from tests.reviews.test_tally import review, sitting_of


def test_a_label_is_for_the_trial_that_it_names(project):
    rows = [{"id": "a", "input": "q", "output": f"answer {trial}", "trial": trial} for trial in (0, 1)]
    sitting = sitting_of(project, 1, rows)
    given = review(sitting, "first", [("a", True)])
    spec = given.spec.model_copy(update={"labels": [Label(case_id="a", trial=1, passed=False)]})
    tally = sitting.tally
    tally.add(tally.ballot(given.model_copy(update={"spec": spec}), verified=True))
    assert {each.trial: tally.verdict(place) for place, each in enumerate(tally.questions)} == {0: None, 1: False}
