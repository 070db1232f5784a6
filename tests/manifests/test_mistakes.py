"""Each mistake is named with its place, exits 2, and runs nothing."""

import pytest

from tests.project import evaluation, manifest

GOOD = """\
apiVersion: evalops.io/v1alpha1
kind: Dataset
metadata: {name: cases}
spec:
  version: "1"
  source:
    inline:
      - {input: q, expected: a, output: a}
---
apiVersion: evalops.io/v1alpha1
kind: Evaluator
metadata: {name: check}
spec:
  checks:
    - {type: equals}
---
apiVersion: evalops.io/v1alpha1
kind: Gate
metadata: {name: release}
spec:
  rules:
    - {name: all, metric: passRate, min: 1}
---
apiVersion: evalops.io/v1alpha1
kind: EvalRun
metadata: {name: candidate}
spec:
  datasets: [cases]
  evaluators: [check]
  gates: [release]
  target: {recorded: {}}
"""
MODEL = "target: {model: {provider: llm, name: m, prompt: '%s'}}"


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("gates: [release]", "gates: [release", 31, "broken YAML"),
        ("  gates:", "\tgates:", 30, "not tabs"),
        ("apiVersion: evalops.io/v1alpha1\nkind: Dataset", "apiVersion:\xa0v1\nkind: Dataset", 2, "no-break space"),
        ("expected: a", "expected: no", 8, "does not read no as text"),
        ("{type: equals}", "{type: contains, value: [0123], match: none}", 15, "does not read 0123 as text"),
        ("gates: [release]", "gate: [release]", 30, "spec.gate: unknown field; did you mean gates?"),
        ("gates: [release]", "gates: [release]\n  gates: []", 31, "gates is set twice"),
        ("{type: equals}", "{type: equals, ignore_case: true}", 15, "did you mean ignoreCase?"),
        ("{type: equals}", "{type: equals, value: {{ input }}}", 15, "needs quotes"),
        ("{type: equals}", "{type: equals, value: '{{ input'}", 15, "spec.checks[0].value: bad template"),
        ("{type: equals}", "{type: regex, value: '(?<=a)b'}", 15, "RE2"),
        ("{type: equals}", "{type: cel, value: 'answer == 1'}", 15, "undeclared reference to 'answer'"),
        ("{type: equals}", "{type: contains, value: [a, b]}", 15, "set match"),
        ("    - {type: equals}", "    []", 14, "spec.checks"),
        ("min: 1", "min: '1'", 22, "spec.rules[0].min"),
        ("min: 1", "min: .nan", 22, "spec.rules[0].min"),
        (", min: 1", "", 22, "threshold"),
        ('version: "1"', "version: 1.10", 5, "put it in quotes"),
        ("name: candidate", "name: My_Run", 26, "lower-case"),
        ("name: candidate", "name: candidate, label: x", 26, "metadata.label: unknown field"),
        ("datasets: [cases]", "datasets: [case]", 28, "Dataset case does not exist"),
        ("datasets: [cases]", "datasets: [cases@2]", 28, "has version 1, which is not cases@2"),
        ("datasets: [cases]", f"datasets: [cases@sha256:{'0' * 64}]", 28, "has sha256:"),
        ("datasets: [cases]", "datasets: [cases, cases@1]", 28, "listed twice"),
        ("target: {recorded: {}}", "target: {}", 31, "exactly one of"),
        ("target: {recorded: {}}", MODEL % "{{ expected }}", 31, "cannot see expected"),
        ("target: {recorded: {}}", MODEL % "{{ input }}", 31, "Provider llm does not exist"),
        ("gates: [release]", "execution: {deadline: 5 min}", 30, "such as 90s"),
        ("v1alpha1\nkind: EvalRun", "v1\nkind: EvalRun", 24, "must be evalops.io/v1alpha1"),
        ("evalops.io/v1alpha1\nkind: EvalRun", "batch/v1\nkind: EvalRun", 24, "must be evalops.io/v1alpha1"),
        ("kind: EvalRun", "kind: Evalrun", 25, "must be one of"),
        ("kind: EvalRun\n", "", 24, "lacks apiVersion or kind"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, old, new, line, said):
    assert old in GOOD
    project.write("eval.yaml", GOOD.replace(old, new))
    for command in ("validate", "run"):
        ran = project.cli(command, "eval.yaml")
        assert ran.code == 2
        assert ran.err.startswith(f"error: eval.yaml:{line}: ")
        assert said in ran.err
    assert project.cli("results", "candidate").code == 2


def test_all_mistakes_are_reported_at_once(project):
    project.write("eval.yaml", GOOD.replace("checks:", "check:").replace("min: 1", "minimum: 1"))
    said = project.cli("run", "eval.yaml").err
    assert "Evaluator check" in said
    assert "Gate release" in said


def test_a_bad_data_line_is_named(project):
    project.write("cases.jsonl", '{"input": "a", "output": "b"}\n\n{"input": oops}\n')
    ran = project.run([manifest("Dataset", "cases", source={"file": "cases.jsonl"}), *evaluation([])[1:]])
    assert ran.code == 2
    assert "cases.jsonl" in ran.err
    assert "line 3" in ran.err


@pytest.mark.parametrize(
    "content",
    [
        "a: " + "[" * 500,
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "&a [*a]",
        f"{{apiVersion: v1, kind: X, a: &a [{'x, ' * 500}], b: [{'*a, ' * 500}]}}\n---\n" * 5,
    ],
    ids=["deep", "aliases", "cycle", "documents"],
)
def test_a_document_that_would_explode_is_refused(project, content):
    ran = project.cli("validate", project.write("eval.yaml", content))
    assert ran.code == 2
    assert "more than" in ran.err


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n# a comment\n---\n{text}---\n".encode(),
        lambda text: text.replace("  target:", "  components:\n  execution:\n  target:").encode(),
        lambda text: text.replace("min: 1", "min: 1e0").encode(),
        lambda text: text.replace('"1"', "2027-01-02").encode(),
    ],
    ids=["windows", "utf-16", "empty-documents", "empty-fields", "exponent", "date"],
)
def test_a_manifest_reads_as_kubectl_reads_it(project, save):
    ran = project.cli("run", project.write("eval.yaml", save(GOOD)))
    assert (ran.code, ran.err) == (0, "")


def test_an_object_is_defined_once(project):
    ran = project.cli("run", project.write("a.yaml", GOOD), project.write("b.yaml", GOOD))
    assert ran.code == 2
    assert "also defined in" in ran.err


def test_nothing_to_run_is_no_pass(project):
    assert project.cli("run", ".").code == 2
    assert project.cli("run", "absent.yaml").code == 2
    assert project.run(evaluation([{"input": "q"}])[:3]).code == 2


@pytest.mark.parametrize(
    "spec",
    [{"url": "https://me:hunter2@host/v1"}, {"url": "https://host?key=hunter2"}, {"query": {"api_key": "hunter2"}}],
)
def test_a_secret_in_the_wrong_place_is_refused_and_not_repeated(project, spec):
    ran = project.run([manifest("Provider", "llm", **{"protocol": "openai", "url": "https://host", **spec})])
    assert "Provider llm: spec." in ran.err
    assert "hunter2" not in ran.err


def test_a_script_may_be_a_file_and_a_kustomization_is_passed_over(project):
    project.write("check.py", "def evaluate(case, result):\n    return True\n")
    project.write("kustomization.yaml", "resources: [eval.yaml]")
    project.write("eval.yaml", [manifest("Evaluator", "own", script={"file": "check.py"})])
    assert project.cli("validate", ".").code == 0
