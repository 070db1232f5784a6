"""The report and the viewer in a real browser."""

import json
import shutil
import subprocess

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from tests.cluster.machine import in_ci
from tests.reports.runs import EVALOPS, HOSTILE, PATIENCE, approved, evalops, named, row, run_apart, two_runs, viewing
from tests.reviews.panel import reviewed


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if in_ci() else pytest.skip)("chromium is not on PATH: install it, such as with apt-get")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """It fails the test on any error of a script, or any breach of the page's policy."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(PATIENCE * 1000)
    expect.set_options(timeout=PATIENCE * 1000)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Failed to load" in message.text or faults.append(message.text))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return run_apart(tmp_path_factory.mktemp("runs"), *two_runs())


@pytest.fixture(scope="module")
def viewer(folder):
    with viewing(folder) as (origin, token):
        yield lambda route: f"{origin}/#{route}?token={token}"


@pytest.fixture(params=["report", "viewer"])
def open_run(request, page, folder):
    def go(name):
        if request.param == "viewer":
            page.goto(request.getfixturevalue("viewer")(f"/runs/{name}"))
            return page
        if not (file := folder / f"{name}.html").exists():
            evalops(folder, "report", name, "-o", file)
        page.context.set_offline(True)
        page.goto(file.as_uri())
        return page

    return go


def test_a_review_is_labelled_from_the_keyboard(page, tmp_path):
    rows = [{"id": "茶壶", "input": "订单 1007 的茶壶碎了，请退款。", "output": "已为您退款。"}, row("odd", HOSTILE)]
    (tmp_path / "eval.yaml").write_text(yaml.safe_dump_all(reviewed(rows)))
    assert subprocess.run([*EVALOPS, "run", "eval.yaml"], cwd=tmp_path, capture_output=True).returncode == 4
    with viewing(tmp_path) as (origin, token):
        page.goto(f"{origin}/#/?token={token}")
        page.get_by_role("link", name="In review").click()
        expect(page.locator(".rubric")).to_contain_text("Does it answer 订单 1007")
        page.keyboard.press("p")
        expect(page.locator(".detail")).to_contain_text("<script>window.ran=1</script>")
        page.keyboard.type("rpasses off markup\nf")
        page.reload()  # drafts outlast the page
        expect(page.locator(".submit")).to_have_text("Submit 2 labels")
        page.keyboard.press("s")
        expect(page.locator(".notice.good")).to_have_text("2 of 2 labels counted.")
        page.get_by_role("link", name="See the run").click()
        expect(page.locator("h1")).to_have_text("Blocked candidate")
        expect(page.locator("main")).to_contain_text("of 2 answers, 1 passed and 1 failed in review")
        expect(page.locator(".detail .reason")).to_have_text("passes off markup")
        assert page.evaluate("window.ran") is None


def test_from_a_red_gate_to_its_cause(open_run):
    page = open_run("new")
    lines, detail = page.locator(".line"), page.locator(".detail")
    expect(page.locator("h1")).to_have_text("Blocked new")
    expect(page.locator(".changes")).to_contain_text("components.prompt")
    expect(lines).to_have_count(50)
    page.locator(".chip[value=failed]").click()
    expect(lines).to_have_count(3)
    expect(detail.locator("h2")).to_contain_text("grave")
    expect(detail.locator(".output")).to_have_text(["no", "yes"])
    page.keyboard.press("j")
    expect(detail.locator(".output")).to_have_text(["很抱歉，无法退款。", "yes"])

    page.locator(".slice", has_text="refund").click()
    expect(lines.locator("b")).to_have_text(["grave", "茶壶", "fixed"])
    page.locator(".cause.unknown").click()
    expect(lines.locator("b")).to_have_text(["bare"])
    page.get_by_title("Remove this filter").click()
    page.get_by_label("Next page").click()
    expect(page.locator(".pager")).to_contain_text("51–100 of 124")  # or the reply would replace what is typed next
    page.get_by_label("Page", exact=True).fill("3")
    page.keyboard.press("Enter")
    expect(page.locator(".pager")).to_contain_text("101–124 of 124")
    for words, found in (("茶壶碎了", 1), ("QUESTION SAME-11", 10), ("%", 0)):
        page.get_by_label("Search results").fill(words)
        expect(lines).to_have_count(found)


def test_hostile_text_stays_text(open_run):
    page = open_run("new")
    page.locator(".line", has_text="odd").click()
    output = page.locator(".output").first
    expect(output).to_contain_text("</script><script>window.ran=1</script><img src=x")
    expect(output).to_contain_text(r"\u001b[2J\u009b31m\u0000\u202e")
    expect(page.locator(".step.call").first).to_contain_text(str(2**60 + 1))
    assert page.locator("main img, main script, main a[href^=http]").count() == 0
    assert page.evaluate("window.ran") is None


@pytest.fixture(scope="module")
def episode(folder, shared_data):
    episodes = json.loads((shared_data / "tau-bench/gpt-4o-airline.json").read_text())
    rows = [row(each["task_id"], str(each["reward"]), trial=each["trial"], trace=each["traj"]) for each in episodes]
    run_apart(folder, named("airline", rows, checks=[{"type": "number", "value": 1}]))
    return next(each for each in episodes if each["reward"] == 0)


def test_a_tau_bench_trace_is_replayed_step_by_step(episode, open_run):
    page = open_run("airline")
    expect(page.locator(".chip[value=failed]")).to_have_text("Failed116")
    calls = [call["function"]["name"] for message in episode["traj"] for call in message.get("tool_calls") or ()]
    expect(page.locator(".step.call code")).to_have_text(calls)
    expect(page.locator(".step.result code")).to_have_text(calls)
    page.get_by_role("button", name="Replay").click()
    expect(page.locator(".step:visible")).to_have_count(1)
    page.get_by_label("Next step").click()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".step:visible h4")).to_have_text(["System", "User", "Assistant"])
    expect(page.locator(".step.current pre")).to_have_text(episode["traj"][2]["content"])


def test_a_report_says_when_it_holds_only_part(page, tmp_path):
    run_apart(tmp_path, named("big", [row(f"c{n}", "yes" if n % 10 else "no") for n in range(3000)]))
    evalops(tmp_path, "report", "big", "-o", "big.html")
    page.goto((tmp_path / "big.html").as_uri())
    expect(page.locator("#results .notice")).to_contain_text("2,000 of the run's 3,000 results")
    expect(page.locator("#results .notice")).to_contain_text("300 of the 300 that did not pass")
    expect(page.locator(".pager")).to_contain_text("of 2,000 in this file")


def test_the_viewer_shows_a_trend_and_compares_runs(page, viewer):
    page.goto(viewer("/"))
    page.locator(".task", has_text="refunds").click()
    assert "token" not in page.url
    expect(page.locator(".trend a circle")).to_have_count(2)
    expect(page.locator(".runs tbody a b")).to_have_text(["new", "old"])
    for name in ("old", "new"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".movement")).to_contain_text("3newly failing")
    page.go_back()
    page.get_by_role("link", name="old", exact=True).click()
    expect(page.locator("h1")).to_have_text("Passed old")
    choice = page.get_by_label("Compare with")
    choice.select_option(choice.locator("option", has_text="new,").get_attribute("value"))
    expect(page.locator(".movement")).to_contain_text("3fixed")
    expect(page.locator("main")).to_contain_text("no bearing on the verdict")


def test_the_viewer_shows_nothing_without_its_token(page, viewer):
    page.goto(viewer("/").partition("#")[0])
    expect(page.get_by_role("alert")).to_contain_text("the whole address")


def test_an_approved_run_shows_who_accepted_what(page, tmp_path):
    approved(tmp_path, "2999-01-01T00:00:00Z")
    evalops(tmp_path, "report", "risky", "-o", "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("Approved risky")
    expect(page.locator(".panel", has_text="Decision")).to_contain_text("Condition: watch refunds")


def test_a_past_failure_shows_where_it_stands(page, tmp_path):
    past = {"promoted": {"evaluators": ["check"]}}
    run_apart(tmp_path, named("new", [row("a", "no", metadata=past), row("b", metadata=past)]))
    evalops(tmp_path, "report", "new", "-o", "new.html")
    page.goto((tmp_path / "new.html").as_uri())
    expect(page.get_by_text("0 came back, 1 still failing, 0 unknown, 1 fixed")).to_be_visible()
    expect(page.locator(".badge", has_text="still failing")).to_be_visible()
