"""The least that the work can cost in Python: `floor.py URL CONCURRENCY`. No retries, evidence or verdict."""

import asyncio
import sys

import uvloop
import work

URL, CONCURRENCY = sys.argv[1:]


async def count_passes(ask, rows):
    passed = 0
    for row in rows:
        passed += work.passes(await ask(row["input"]))
    return passed


async def main(rows):
    client, ask = work.through_pycurl(URL)
    async with client:
        print(sum(await asyncio.gather(*(count_passes(ask, rows) for _ in range(int(CONCURRENCY))))), "passed")


uvloop.run(main(work.rows()))
