import pytest

from evalops.api.dataset import DatasetSpec
from evalops.api.records import Case, Turn
from evalops.cli.options import open_evidence
from evalops.datasets.contamination import is_contaminated
from evalops.datasets.versions import lock_version
from evalops.errors import InputError

ANSWER = "Refunds reach the original card within five working days."
RESPACED = ANSWER.upper().replace(" WITHIN", "\n  within")
PROMPT = f"You are a support agent.\nExample:{RESPACED}Be brief. 退款将在五个工作日内退回原支付账户。"


def test_a_version_is_locked_from_when_it_is_first_active(tmp_path):
    evidence = open_evidence(str(tmp_path))

    def lock(digest, name="golden", **card):
        lock_version(evidence, name, DatasetSpec.model_validate({"source": {"file": "a"}, **card}), digest)

    for digest in ("a", "b"):
        lock(digest, version="1", stage="draft")
        lock(digest)
    lock("c", version="1")
    lock("c", version="1", owner="someone else")
    lock("d", version="2")
    lock("d", name="other", version="1")
    for stage in ("active", "draft", "deprecated"):
        with pytest.raises(InputError, match=r"golden@1 have changed.*Give it a new `version`"):
            lock("d", version="1", stage=stage)


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"expected": ANSWER}, True),
        ({"expected": ["no", {"reply": ANSWER}]}, True),
        ({"expected": "退款将在五个工作日内退回原支付账户"}, True),
        ({"turns": [Turn("q", ANSWER)]}, True),
        ({"checks": [{"type": "contains", "value": ANSWER}]}, True),
        ({"checks": [{"type": "contains", "value": ANSWER, "negate": True}]}, False),
        ({"expected": ANSWER.replace("five", "ten")}, False),
        ({"expected": " ".join(reversed(ANSWER.split()))}, False),
        ({"expected": "five working days"}, False),
        ({"expected": "五个工作日"}, False),
        ({"expected": " " * 50}, False),
        ({"input": ANSWER}, False),
    ],
)
def test_an_answer_of_some_length_is_found_in_a_prompt(fields, found):
    case = Case("a", **fields)
    assert is_contaminated(case, "golden", PROMPT) is found
    assert is_contaminated(case, "holdout", PROMPT) is found
    assert not is_contaminated(case, "smoke", PROMPT)
