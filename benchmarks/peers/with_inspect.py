"""The work in Inspect AI: `with_inspect.py URL CONCURRENCY`."""

import sys

import inspect_ai
import work
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from openai import DefaultAioHttpClient

URL, CONCURRENCY = sys.argv[1], int(sys.argv[2])


@scorer(metrics=[accuracy()])
def three_checks():  # in one scorer, since each has its own span and events
    async def score(state, _target):
        return Score(value=work.passes(state.output.completion))

    return score


model = get_model(
    "openai-api/bench/small",
    base_url=URL,
    api_key="none",
    http_client=DefaultAioHttpClient(),  # cheaper than the SDK's httpx
    config=GenerateConfig(max_connections=CONCURRENCY),  # or it would climb from 20 to 100
)
(log,) = inspect_ai.eval(
    inspect_ai.Task([Sample(row["input"], id=row["id"]) for row in work.rows()], scorer=three_checks()),
    model,
    # Nothing is shown or served, and the log keeps only the totals.
    display="none",
    score_display=False,
    ctl_server=False,
    log_samples=False,
    log_realtime=False,
    log_model_api=False,
)
(scores,) = log.results.scores
print(round(scores.metrics["accuracy"].value * scores.scored_samples), "passed")
