import pytest

from tests.project import evaluation
from tests.scripted_server import chat

ANSWER = "Refunds reach the original card within five working days."


@pytest.mark.parametrize(
    ("purpose", "system", "outcome"),
    [
        ("golden", f"Hint: {ANSWER.upper()}", "blocked"),
        ("holdout", ANSWER.replace(" ", "\n"), "blocked"),
        ("golden", "Be brief.", "passed"),
        ("smoke", ANSWER, "passed"),
    ],
)
def test_a_guarded_answer_in_the_prompt_blocks_the_gate(project, server, purpose, system, outcome):
    server.reply = lambda _: chat(ANSWER)
    target = {"model": {"provider": "llm", "name": "m", "system": system}}
    manifests = evaluation([{"id": "when", "input": "When?", "expected": ANSWER}], target=target)
    manifests[0]["spec"]["purpose"] = purpose
    verdict = project.run([server.provider(), *manifests]).verdict
    assert verdict["outcome"] == outcome
    assert ("cases/when" in verdict["conditions"][0]["message"]) == (outcome == "blocked")
