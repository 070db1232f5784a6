"""The work in pydantic-evals: `with_pydantic_evals.py URL CONCURRENCY openai|aiohttp`. It stores nothing."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import uvloop
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator

URL, CONCURRENCY, CLIENT = sys.argv[1:]
AMOUNT = re.compile(r'"amount": \d+')


@dataclass
class HasAmount(Evaluator):
    async def evaluate(self, ctx):
        return AMOUNT.search(ctx.output) is not None


@dataclass
class IsJson(Evaluator):
    async def evaluate(self, ctx):
        try:
            json.loads(ctx.output)
        except ValueError:
            return False
        return True


def through_openai():
    from openai import AsyncOpenAI, DefaultAioHttpClient

    client = AsyncOpenAI(base_url=URL, api_key="none", http_client=DefaultAioHttpClient())

    async def ask(question):
        reply = await client.chat.completions.create(model="small", messages=[{"role": "user", "content": question}])
        return reply.choices[0].message.content

    return client, ask


def through_aiohttp():
    import aiohttp

    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def ask(question):
        body = {"model": "small", "messages": [{"role": "user", "content": question}]}
        async with session.post(f"{URL}/chat/completions", json=body) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    return session, ask


async def main(cases):
    dataset = Dataset(name="bench", cases=cases, evaluators=[Contains("refund"), HasAmount(), IsJson()])
    client, ask = through_openai() if CLIENT == "openai" else through_aiohttp()
    async with client:
        report = await dataset.evaluate(ask, max_concurrency=int(CONCURRENCY), progress=False)
    sys.exit(bool(report.failures) or report.averages().assertions != 1)


with Path("cases.jsonl").open() as file:
    uvloop.run(main([Case(name=row["id"], inputs=row["input"]) for row in map(json.loads, file)]))
