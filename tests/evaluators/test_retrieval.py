import math
import random
from collections import defaultdict

import pytest

from tests.evaluators.scoring import outcomes, score


def ranked(ranking, expected):
    return {"trace": {"retrieved": ranking}, "expected": expected}


def table(path):
    return [line.split() for line in path.read_text().splitlines()]


@pytest.mark.parametrize("k", [5, 10, 100])
@pytest.mark.parametrize(
    ("qrels", "run", "published"),
    [
        ("qrels.test", "results.test", "out.test.aq"),
        ("qrels.test", "results.trunc", "out.test.aqc"),
        ("qrels.rel_level", "results.test", "out.test.aql"),
    ],
)
def test_equals_trec_eval(project, shared_data, qrels, run, published, k):
    folder, grades, scored = shared_data / "trec-eval", defaultdict(dict), defaultdict(list)
    for query, _, document, grade in table(folder / qrels):
        grades[query][document] = int(grade)
    for query, _, document, _, value, *_ in table(folder / run):
        scored[query].append((float(value), document))
    names = {"recall": f"recall_{k}", "precision": f"P_{k}", "ndcg": f"ndcg_cut_{k}", "mrr": "recip_rank", "map": "map"}
    if qrels == "qrels.rel_level":  # published with -l2, which changes all but nDCG
        names = {"ndcg": names["ndcg"]}
    rows = [ranked([name for _, name in sorted(scored[query], reverse=True)], grades[query]) for query in grades]
    figures = {(measure, query): value for measure, query, value in table(folder / published)}
    found = [evaluation["metrics"] for evaluation in score(project, rows, {"retrieval": {"k": k}})]
    for ours, theirs in names.items():
        values = [metrics[ours] for metrics in found]
        wanted = [figures[theirs, query] for query in (*grades, "all")]
        assert [f"{value:.4f}" for value in (*values, sum(values) / len(values))] == wanted


def test_unusual_rankings(project):
    rows = [
        ranked(["a", "a", "b"], ["a", "b"]),
        ranked([{"id": 7, "text": "…"}], "7"),
        ranked([], ["a"]),
        ranked(["a"], {"a": 0, "b": -1}),
        ranked(["a"], []),
        ranked(["a"], {"a": "high"}),
        ranked([{"text": "…"}], ["a"]),
        {"output": "no trace", "expected": ["a"]},
    ]
    found = score(project, rows, {"retrieval": {"k": 2, "metric": "precision", "min": 0.5}})
    assert outcomes(found) == ["passed"] * 2 + ["failed"] * 2 + ["error"] * 4
    ndcg = 1 / (1 + 1 / math.log2(3))
    assert found[0]["metrics"] == pytest.approx({"recall": 0.5, "precision": 0.5, "ndcg": ndcg, "mrr": 1, "map": 5 / 6})


def test_repeating_a_document_lifts_no_measure(project):
    generator, rows = random.Random(5), []
    for _ in range(200):
        ranking = generator.sample("abcdefgh", generator.randint(1, 8))
        grades = {name: generator.randint(0, 3) for name in generator.sample("abcdefgh", 4)}
        place = generator.randrange(len(ranking))
        rows += [ranked(ranking, grades), ranked(ranking[: place + 1] + ranking[place:], grades)]
    found = [evaluation["metrics"] for evaluation in score(project, rows, {"retrieval": {"k": 3}})]
    for plain, padded in zip(found[::2], found[1::2], strict=True):
        assert all(0 <= padded[name] <= plain[name] <= 1 for name in plain)
