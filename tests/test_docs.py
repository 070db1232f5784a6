"""The manual says what the product does."""

import re
import shlex
import shutil

import pytest
import yaml

from docs.generate_reference import pages
from evalops.api.kinds import KINDS
from tests.project import ROOT
from tests.scripted_server import chat

PAGES = sorted(
    [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md"), *ROOT.glob("runner_image/*.md")]
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_commands(project, block):
    for line in block.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "evalops"
        ran = project.cli(*arguments)
        assert ran.code == (1 if "# exits 1" in line else 0), f"{line}\n{ran.err}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page} links to {target}"
            assert not anchor or anchor in anchors(linked), f"{page} links to {target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_reference_is_current():
    assert {page: page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*")} == pages(), "make crds"


def test_whole_manifests_fit_the_schema():
    written = (block for page in PAGES for block in blocks(page, "yaml"))
    whole = [block for block in written if "apiVersion: evalops.io" in block and "{file:" not in block]
    assert whole
    for body in (body for block in whole for body in yaml.safe_load_all(block)):
        if body["apiVersion"].startswith("evalops.io"):
            assert KINDS[body["kind"]].model_validate(body, by_name=False).name


def test_the_readme_s_evaluation_runs(project, server, monkeypatch):
    readme = ROOT / "README.md"
    monkeypatch.setenv("OPENAI_API_KEY", "a-key")
    server.reply = lambda _: chat("Six sevens.\nA: 42")
    project.write("eval.yaml", blocks(readme, "yaml")[0].replace("https://api.openai.com", server.url))
    run_commands(project, next(block for block in blocks(readme, "sh") if block.startswith("evalops validate")))
    assert len(server.calls) == 1


def test_the_readme_quotes_the_demo(project):
    printed = project.cli("run", ROOT / "examples/refund-agent").out.splitlines()
    assert [line for line in blocks(ROOT / "README.md", "text")[0].splitlines() if line not in printed] == []


@pytest.mark.parametrize("page", ["docs/cli.md", "examples/refund-agent/README.md"])
def test_commands_on_the_examples_work(project, page):
    shutil.copytree(ROOT / "examples", project.folder / "examples")
    run_commands(project, blocks(ROOT / page, "sh")[0])
