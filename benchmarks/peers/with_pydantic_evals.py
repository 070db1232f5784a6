"""The work in pydantic-evals: `with_pydantic_evals.py URL CONCURRENCY openai|aiohttp|tuned`. It stores nothing.

It starts a task and a span for each evaluator, so `tuned` puts the three checks in one. It also calls through pycurl
and collects garbage as rarely as evalops does.
"""

import gc
import sys
from dataclasses import dataclass

import uvloop
import work
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator

URL, CONCURRENCY, VARIANT = sys.argv[1:]


@dataclass
class HasAmount(Evaluator):
    async def evaluate(self, ctx):
        return work.has_amount(ctx.output)


@dataclass
class IsJson(Evaluator):
    async def evaluate(self, ctx):
        return work.is_json(ctx.output)


@dataclass
class ThreeChecks(Evaluator):
    async def evaluate(self, ctx):
        return work.passes(ctx.output)


def through_openai():
    from openai import AsyncOpenAI, DefaultAioHttpClient

    client = AsyncOpenAI(base_url=URL, api_key="none", http_client=DefaultAioHttpClient())

    async def ask(question):
        reply = await client.chat.completions.create(**work.request(question))
        return reply.choices[0].message.content

    return client, ask


def through_aiohttp():
    import aiohttp

    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def ask(question):
        async with session.post(f"{URL}/chat/completions", json=work.request(question)) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    return session, ask


async def main(cases):
    if VARIANT == "tuned":
        evaluators, (client, ask) = [ThreeChecks()], work.through_pycurl(URL)
        gc.freeze()
        gc.set_threshold(20_000)
    else:
        evaluators = [Contains("refund"), HasAmount(), IsJson()]
        client, ask = through_openai() if VARIANT == "openai" else through_aiohttp()
    async with client:
        dataset = Dataset(name="bench", cases=cases, evaluators=evaluators)
        report = await dataset.evaluate(ask, max_concurrency=int(CONCURRENCY), progress=False)
    print(
        sum(sum(each.value for each in case.assertions.values()) == len(evaluators) for case in report.cases), "passed"
    )


uvloop.run(main([Case(name=row["id"], inputs=row["input"]) for row in work.rows()]))
