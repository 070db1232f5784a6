"""The manual says what the product does."""

import asyncio
import contextlib
import re
from types import SimpleNamespace

import pytest
import yaml

from docs.generate_reference import pages
from evalops.api.records import Answer, Case
from evalops.api.scope import CaseScope
from evalops.cli.main import COMMANDS
from tests.manual.blocks import PAGES, blocks, first, text_of
from tests.manual.commands import VARIABLES
from tests.manual.reader import Reader
from tests.project import ROOT, evaluation
from tests.scripted_server import chat


@pytest.fixture
def reader(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", VARIABLES["OPENAI_API_KEY"])
    server.reply = lambda _: chat("Six sevens.\nA: 42")
    with contextlib.ExitStack() as exit_stack:
        yield Reader(project, server.url, exit_stack)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(text_of(page))])
def test_every_example_works(reader, page):
    reader.follow(text_of(page))


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("ruby", "puts 1", "no rule covers the language"),
        ("", "evalops run .", "no rule covers the language"),
        ("sh", "curl example", "no rule covers the program"),
        ("sh", "evalops run examples/refund-recorded", "exited 1"),
        ("sh", "evalops wait rc1 --timeot 5m", "No such option"),
        ("sh", "kubectl apply --fil x", "unknown flag"),
        ("sh", "kubectl aply -f -", "unknown|no such command"),
        ("sh", "kubectl create rolebinding a --clusterrole=evalops-holdout", "the chart has no"),
        ("sh", "helm install evalops charts/evalops --set runner.imag=x", "imag"),
        ("text", "candidate: PASSED", "not printed"),
        ("yaml", "rules: []", "a fragment must begin"),
        ("yaml", "# In an EvalRun's spec:\nexecution: {shard: 2}", "execution.shard"),
        ("yaml", "# In the chart's values:\nstore: {bucket: x}", "bucket"),
    ],
)
def test_a_wrong_example_is_found(reader, language, text, complaint):
    with pytest.raises(Exception, match=complaint):
        reader.follow(f"```{language}\n{text}\n```")


def test_the_python_target_answers(project):
    project.write("agent.py", first("docs/targets.md", "python"))
    target = {"python": {"function": "agent.py:answer"}}
    assert project.run(evaluation([{"input": "a", "expected": "Refunded."}], target=target)).code == 0


def test_the_judge_s_reply_is_read(project, server):
    server.reply = lambda _: chat(first("docs/judges.md", "json"))
    cases, judge, *rest = evaluation([{"input": "a", "output": "b"}])
    judge["spec"] = {"judge": {"provider": "llm", "model": "m", "rubric": "It is right."}}
    project.run([server.provider(), cases, judge, *rest])
    (judged,) = project.results()[0]["evaluations"]
    assert (judged["outcome"], judged["score"], judged["confidence"]) == ("passed", 0.9, 0.8)


@pytest.mark.parametrize(("words", "outcome"), [(2, "passed"), (1, "failed")])
def test_the_evaluator_to_copy_judges(words, outcome):
    exec(first("docs/architecture.md", "python"), module := {})
    evaluator = asyncio.run(module["open_evaluator"](SimpleNamespace(words=words), None))
    assert asyncio.run(evaluator.evaluate(CaseScope(Case("a"), "cases", None, Answer("two words")))).outcome == outcome


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
            linked = (ROOT / page).parent / target if target else ROOT / page
            if not linked.exists() or (anchor and anchor not in anchors(linked)):
                broken.append(f"{page} links to {target}#{anchor}")
    assert broken == []


def test_the_source_and_the_chart_name_only_pages_that_exist():
    files = [*ROOT.glob("operator/**/*.py"), *ROOT.glob("charts/**/*.yaml")]
    named = {page for file in files for page in re.findall(r"docs/[\w-]+\.md", file.read_text(encoding="utf-8"))}
    assert named - set(PAGES) == set()


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text_of("README.md")] == []


def test_the_manual_names_every_command_and_alert():
    manual = " ".join("".join(map(text_of, PAGES)).split())
    alerts = yaml.safe_load(text_of("charts/evalops/files/alerts.yaml"))["groups"][0]["rules"]
    names = [*(f"evalops {command}" for command in COMMANDS), *(rule["alert"] for rule in alerts)]
    assert [name for name in names if name not in manual] == []


def test_the_reference_is_current():
    assert {page: page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*")} == pages(), "make crds"
