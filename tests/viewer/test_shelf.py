import random

from evalops.api.records import Answer, Case, Result
from evalops.viewer.shelf import Shelf


def test_results_are_found_by_row_and_by_text_whatever_their_order_and_size():
    chance, words = random.Random(1), ["Tea", "茶壶", "line\nbreak", '"quoted"', "ÿ", "x" * 3000]
    outputs = [" ".join(chance.choices(words, k=chance.randrange(5))) for _ in range(600)]
    outputs[7] += "z" * 300_000
    results = [Result(seq, "d", Case(f"c{seq}"), "passed", [], answer=Answer(text)) for seq, text in enumerate(outputs)]
    shelf = Shelf(len(results))
    for result in chance.sample(results, len(results)):
        shelf.add(result)
    shelf.seal()

    for text in ("TEA", "壶 line\nb", 'd" ÿ', "zz", "absent"):
        assert shelf.holding(text).tolist() == [text.lower() in output.lower() for output in outputs]
    assert [shelf.get(seq) for seq in range(len(results))] == results
