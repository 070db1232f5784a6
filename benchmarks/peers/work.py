"""The cases, the call and the three checks, for the runners that are written in Python."""

import json
import re
from pathlib import Path

AMOUNT = re.compile(r'"amount": \d+')


def rows():
    with Path("cases.jsonl").open() as file:
        yield from map(json.loads, file)


def request(question):
    return {"model": "small", "messages": [{"role": "user", "content": question}]}


def has_amount(output):
    return AMOUNT.search(output) is not None


def is_json(output):
    try:
        json.loads(output)
    except ValueError:
        return False
    return True


def passes(output):
    return "refund" in output and has_amount(output) and is_json(output)


def through_pycurl(url):
    """The client that evalops uses."""
    import pycurl

    multi, idle = pycurl.AsyncCurlMulti(), []

    def new_handle():
        curl = pycurl.Curl()
        curl.setopt(pycurl.URL, f"{url}/chat/completions")
        curl.setopt(pycurl.HTTPHEADER, ["Content-Type: application/json"])
        return curl

    async def ask(question):
        curl, chunks = idle.pop() if idle else new_handle(), []
        curl.setopt(pycurl.POSTFIELDS, json.dumps(request(question)))
        curl.setopt(pycurl.WRITEFUNCTION, chunks.append)
        idle.append(await multi.add_handle(curl))
        return json.loads(b"".join(chunks))["choices"][0]["message"]["content"]

    return multi, ask
