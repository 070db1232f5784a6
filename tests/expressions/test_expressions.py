import pytest

from tests.project import evaluation

ROW = {"input": {"items": ["x", "y"], "none": None}, "expected": "x", "output": '{"n": 1.5, "tags": ["a"]}'}


def outcome(project, check, **row):
    ran = project.run(evaluation([{**ROW, **row}], checks=[check]))
    assert ran.code != 2, ran.err
    return project.results()[0]["outcome"]


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ input.items[1] }}", "y"),
        ("{{ input.absent | default('d') }}", "d"),
        ("a {{ input.items }} {{ true }}", 'a ["x","y"] true'),
        ("{{ ('a b c' | split)[1] }}{{ 'a,b'.split(',')[0] }}", "ba"),
        ('{{ (\'Here:\n```json\n{"a": "<é>"}\n```\' | unfence | fromjson).a | tojson }}', '"<é>"'),
        ("{% for item in input.items %}{{ loop.index }}{{ item }}{% endfor %}", "1x2y"),
    ],
)
def test_templates_render(project, template, text):
    assert outcome(project, {"type": "equals", "value": template}, output=text) == "passed"


def test_a_lone_expression_keeps_its_type(project):
    assert (
        outcome(project, {"type": "contains", "value": "{{ input.items }}", "match": "all"}, output="y x") == "passed"
    )


@pytest.mark.parametrize(
    "expression",
    [
        "input.absent",
        "input.absent | tojson",
        "input.absent | length",
        "[input.absent]",
        "[input.absent] | join",
        "input.items[5]",
        "input.keys",
        "input.none",
        "usage",
        "input.items.append(1)",
        "input.__class__",
        "'x' * 10**9",
    ],
)
@pytest.mark.parametrize("before", ["", "text "])
def test_reading_what_is_not_there_is_an_error_even_under_negate(project, expression, before):
    assert outcome(project, {"type": "contains", "value": f"{before}{{{{ {expression} }}}}", "negate": True}) == "error"


@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        ("json.n > 1 && 'a' in json.tags && case.dataset == 'cases'", "passed"),
        ("output.upperAscii().contains('TAGS') && case.scenario == null", "passed"),
        ("json.n > 2", "failed"),
        ("json.absent != 1", "error"),
        ("latency < 5", "error"),
        ("json.n", "error"),
    ],
)
def test_conditions(project, condition, wanted):
    assert outcome(project, {"type": "cel", "value": condition}) == wanted


def test_a_nul_cannot_hide_text_from_a_condition(project):
    check = {"type": "cel", "value": "!output.contains('secret')"}
    assert outcome(project, check, output="fine\0secret") == "error"
    assert outcome(project, check, output=r"the text \u0000") == "passed"
