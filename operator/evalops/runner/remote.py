"""Runs one shard in a pod, against the gateway."""

import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
import pycurl
from tenacity import RetryCallState, retry, retry_if_exception_type, wait_random_exponential

from evalops.api.dataset import WITHHELD_PURPOSES
from evalops.api.plan import Plan
from evalops.api.wire import CALLS_HEADER, Ack
from evalops.datasets.holdouts import UNSAID
from evalops.errors import FatalRunError, InputError, UnavailableError
from evalops.facilities import Facilities
from evalops.providers import calls
from evalops.runner.examiner import Examiner
from evalops.runner.shard import run_shard
from evalops.targets.sidecar import secrets_to_redact

_OPTIONS: dict[int, Any] = {
    pycurl.CONNECTTIMEOUT: 4,
    pycurl.LOW_SPEED_LIMIT: 1,  # a minute without a byte ends the attempt
    pycurl.LOW_SPEED_TIME: 60,
    pycurl.PROXY: "",  # one that the environment names is for Providers
    pycurl.NOSIGNAL: True,
}
_OUR_OWN_WORDS = ("CredentialMissing", "ProviderUntrusted", "TargetNotReady", "SandboxUnavailable")


def _log_wait(state: RetryCallState) -> None:
    if state.outcome and state.attempt_number % 20 == 1:
        print(f"waiting for the gateway: {state.outcome.exception()!r}", file=sys.stderr)


class GatewayLink:
    """On libcurl, as Providers are. Importing aiohttp would take nearly half of a pod's start."""

    def __init__(self, connections: pycurl.AsyncCurlMulti, gateway: str, token: Path) -> None:
        self._connections, self._gateway, self._token = connections, gateway, token
        authority = os.environ.get("EVALOPS_GATEWAY_CA")
        trust = {pycurl.CAINFO: None, pycurl.CAPATH: None, pycurl.CAINFO_BLOB: authority.encode()} if authority else {}
        self._options = _OPTIONS | trust

    # It never gives up: the Job's deadline ends the wait.
    @retry(
        retry=retry_if_exception_type((pycurl.error, UnavailableError)),
        wait=wait_random_exponential(multiplier=0.1, max=2),
        before_sleep=_log_wait,
    )
    async def open(self, path: str, body: bytes | None = None, **headers: str) -> IO[bytes]:
        """The whole reply to a GET or, with a body, a POST."""
        headers["Authorization"] = f"Bearer {self._token.read_text()}"  # the kubelet renews the file
        headers |= {"Content-Type": "application/octet-stream", "Expect": ""}
        file = tempfile.SpooledTemporaryFile(max_size=1 << 20)  # noqa: SIM115 - the caller closes it
        request: dict[int, Any] = {
            pycurl.URL: self._gateway + path,
            pycurl.HTTPHEADER: [f"{name}: {value}".strip() for name, value in headers.items()],
            pycurl.WRITEFUNCTION: file.write,
            **({} if body is None else {pycurl.POSTFIELDS: body}),
        }
        curl = pycurl.Curl()
        for option, value in (self._options | request).items():
            curl.setopt(option, value)
        await self._connections.add_handle(curl)
        file.seek(0)
        if (status := curl.getinfo(pycurl.RESPONSE_CODE)) != 200:
            message = f"the gateway answered {status}: {file.read().decode(errors='replace')}"
            raise UnavailableError(message) if status >= 500 or status == 429 else InputError(message)
        return file

    async def read(self, path: str, body: bytes | None = None) -> bytes:
        told = {CALLS_HEADER: msgspec.json.encode(made).decode()} if (made := calls.take()) else {}
        with await self.open(path, body, **told) as file:
            return file.read()

    async def work(self) -> IO[bytes]:
        return await self.open("/v1/shard/work")

    async def stored(self) -> bytes:
        return await self.read("/v1/shard/stored")

    async def post(self, batch: bytes) -> Ack:
        return msgspec.json.decode(await self.read("/v1/shard/results", batch), type=Ack)


@asynccontextmanager
async def open_link(gateway: str, token: Path) -> AsyncIterator[GatewayLink]:
    async with aclosing(pycurl.AsyncCurlMulti()) as connections:
        yield GatewayLink(connections, gateway, token)


def _tellable(error: FatalRunError, plan: Plan) -> str:
    """It goes into the pod's log and the run's status, and a server's words can echo the case that it was sent."""
    if error.reason not in _OUR_OWN_WORDS and any(pin.purpose in WITHHELD_PURPOSES for pin in plan.inputs.datasets):
        return f"{UNSAID}; a run on another dataset shows it"
    return str(error)


async def run_in_pod(gateway: str, token: Path, shard: int) -> None:
    """Raises InputError if the gateway refuses this pod."""
    async with open_link(gateway, token) as link:
        plan = Plan.model_validate(msgspec.json.decode(await link.read("/v1/shard/plan")))
        print(f"shard {shard} of run {plan.run.name} has {len(plan.seqs(shard)):,} results to give", file=sys.stderr)
        try:
            async with AsyncExitStack() as stack:
                facilities = Facilities(plan, stack, in_pod=True)
                facilities.redactor.add(os.environ[name] for name in secrets_to_redact(plan))
                await run_shard(await Examiner.open(facilities), shard, link)
        except FatalRunError as error:
            message = _tellable(error, plan)
            print(f"{error.reason}: {message}", file=sys.stderr)
            await link.read("/v1/shard/fault", msgspec.json.encode({"reason": error.reason, "message": message}))
