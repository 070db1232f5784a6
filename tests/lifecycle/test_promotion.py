"""Which run speaks for an image."""

import pytest

from evalops.api.promotion import Question
from evalops.lifecycle.promotion import Entry, newest

ASKED, OTHER = "sha256:" + "a" * 64, "sha256:" + "b" * 64
QUESTION = Question(gate="release", image=f"host:5000/agent@{ASKED}")
PASSED = Entry("passed", "1", ("release",), {}, "host:5000/agent:v1", ASKED, has_ended=True)


@pytest.mark.parametrize(
    ("reference", "facts", "reason"),
    [
        (f"mirror/agent@{ASKED}", {}, "Pending"),
        ("host:5000/agent:v2", {}, "Pending"),  # the tag may turn out to be the same image
        (None, {"inherits": True, "is_pinned": False}, "Pending"),
        ("host:5000/agent:v1", {"has_ended": True}, "Error"),
        ("host:5000/agent:v2", {"has_ended": True}, None),
        ("host:5000/agent:v1", {"digest": OTHER}, None),
        (f"host:5000/agent@{OTHER}", {}, None),
        ("host:5000/other:v1", {}, None),
        (None, {}, None),
    ],
)
def test_a_newer_run_holds_the_answer_back_if_it_may_be_of_the_image(reference, facts, reason):
    newer = Entry("newer", "2", ("release",), {}, reference, **facts)
    found = newest(QUESTION, [newer, PASSED])
    assert (found.reason == reason) if reason else (found == PASSED)
    assert newest(QUESTION, [PASSED, newer]) == PASSED
