import json
import random

from tests.project import evaluation, manifest


def test_a_run_may_have_more_shards_than_the_shell_allows_files(project):
    dice = random.Random(0)
    # Text that does not compress, so that each shard's work list goes to a file.
    rows = ({"input": dice.randbytes(80_000).hex(), "expected": "a", "output": "a"} for _ in range(100))
    project.write("cases.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    _, *others = evaluation([], execution={"shards": 100, "parallelism": 4})
    project.write("eval.yaml", [manifest("Dataset", "cases", source={"file": "cases.jsonl"}), *others])
    ran = project.run_with_few_files()
    assert "100 of 100 cases passed" in ran.stdout, ran.stderr
