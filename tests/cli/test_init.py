import pytest

from tests.scripted_server import chat


def summary_of(project, manifests):
    summary = project.cli("run", manifests, "-o", "json").status["summary"]
    return summary["passed"], summary["failed"], summary["errored"]


@pytest.mark.parametrize(
    ("content", "summary"),
    [
        ("My cases\n\nQuestion;Ground Truth;Response\nCapital?;Paris;paris\nLetter?;A;Not a B\n", (1, 1, 0)),
        ('prompt,answer,completion\nSum?,"1,200",2 times 600 is 1200.\nSum?,4,It is 44\n', (1, 1, 0)),
        ("question,answer,output\nSum?,2 + 2 #### 4,A: 4\n", (1, 0, 0)),
        ("input,output\nq,an answer\nr,\n", (1, 1, 0)),
    ],
)
def test_recorded_answers_are_scored_at_once(project, content, summary):
    project.write("data/My Cases.csv", content)
    ran = project.cli("init", "data/My Cases.csv", "-o", "evals")
    assert "evalops run evals/my-cases.evalops.yaml" in ran.out, ran.err
    assert summary_of(project, "evals/my-cases.evalops.yaml") == summary


def test_a_file_without_answers_asks_a_model(project, server):
    server.reply = lambda call: chat("b")
    project.write("a.jsonl", '{"input": [{"role": "user", "content": "q"}], "ideal": ["a", "b"]}\n')
    project.cli("init", "a.jsonl", "--url", f"{server.url}/v1", "--model", "small")
    assert summary_of(project, "a.evalops.yaml") == (1, 0, 0)
    assert server.calls[0].body["model"] == "small"


def test_unknown_columns_are_asked_for_and_nothing_is_overwritten(project):
    project.write("a.csv", "Frage,Antwort\nq,a\n")
    assert "--set fields.input=" in project.cli("init", "a.csv").err
    assert project.cli("init", "a.csv", "--set", "fields.input=Frage").code == 0
    assert project.cli("validate", "a.evalops.yaml").code == 0
    project.write("a.evalops.yaml", "edited")
    assert project.cli("init", "a.csv", "--set", "fields.input=Frage").code == 2
    assert (project.folder / "a.evalops.yaml").read_text() == "edited"
