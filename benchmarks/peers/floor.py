"""The least that the work can cost in Python: `floor.py URL CONCURRENCY`. No retries, evidence or verdict."""

import asyncio
import json
import re
import sys
from pathlib import Path

import aiohttp
import uvloop

URL, CONCURRENCY = sys.argv[1:]
AMOUNT = re.compile(r'"amount": \d+')


async def work(session, rows):
    for row in rows:
        body = {"model": "small", "messages": [{"role": "user", "content": row["input"]}]}
        async with session.post(f"{URL}/chat/completions", json=body) as response:
            output = (await response.json())["choices"][0]["message"]["content"]
        if not ("refund" in output and AMOUNT.search(output) and json.loads(output)):
            sys.exit("a case failed")


async def main(rows):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(work(session, rows) for _ in range(int(CONCURRENCY))))


with Path("cases.jsonl").open() as file:
    uvloop.run(main(map(json.loads, file)))
