"""HTTP calls to one Provider."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic
from typing import Generic, Protocol, TypeVar

import aiohttp
import tenacity
from yarl import URL

from evalops.api.records import Usage
from evalops.errors import FatalRunError, MeasurementError
from evalops.providers import calls
from evalops.providers.cache import Kept, ReplyCache
from evalops.providers.clock import Clock
from evalops.providers.endpoint import Endpoint
from evalops.providers.faults import CallError, error_of_reply
from evalops.providers.secrecy import Redactor
from evalops.providers.throttle import Throttle

__all__ = ["Clock", "Connection", "Reading"]

MAX_REPLY_BYTES = 16 << 20
MAX_STREAM_BYTES = 64 << 20  # each token comes in an envelope
CONNECT_SECONDS = 10
FAILURES_IN_A_ROW = 50  # of a kind that has nothing to do with the case
BYTES_PER_TOKEN = 4  # until a reply gives the count
_BACKOFF = tenacity.wait_exponential(multiplier=0.4, max=20) + tenacity.wait_random(0, 0.3)


class Metered(Protocol):
    @property
    def usage(self) -> Usage | None: ...


T = TypeVar("T", bound=Metered)


@dataclass(frozen=True, slots=True)
class Reading(Generic[T]):
    """How a reply is understood. Both raise MeasurementError for one that cannot be."""

    read: Callable[[bytes], T]
    join: Callable[[bytes], bytes] | None = None  # turns a stream into one reply


class Connection:
    def __init__(self, endpoint: Endpoint, retries: int, redactor: Redactor, cache: ReplyCache | None = None) -> None:
        self.spec = endpoint.spec
        self.url = endpoint.url
        self.throttle = Throttle(self.spec.limits)
        self.before_retry: Callable[[], Awaitable[None]] | None = None  # its time is not the case's
        self._title = endpoint.title
        self._name = endpoint.title.removeprefix("Provider ")
        self._retries = retries
        self._redactor = redactor
        self._cache = cache
        self._successes = 0
        self._failures_in_a_row = 0
        self._headers = endpoint.headers()
        self._proxy = endpoint.proxy()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=endpoint.trust()),
            cookie_jar=aiohttp.DummyCookieJar(),  # a cookie would carry state from one case to the next
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            proxy=self._proxy,
        )

    async def close(self) -> None:
        await self._session.close()

    async def is_ready(self, url: URL) -> bool:
        try:
            async with asyncio.timeout(CONNECT_SECONDS), self._session.get(url, allow_redirects=False) as response:
                return 200 <= response.status < 300
        except (aiohttp.ClientError, TimeoutError):
            return False

    async def post(self, url: URL, body: bytes, clock: Clock, reading: Reading[T]) -> T:
        if cache := self._cache:
            key, before = cache.key(str(url), body), clock.latency
            if kept := await cache.get(key):
                clock.latency += kept.latency
                return reading.read(kept.reply)
        streamed = reading.join is not None
        try:
            reply = await self._attempt(url, body, clock, streamed)
        except CallError as first:
            try:
                reply = await self._retry(first, lambda: self._attempt(url, body, clock, streamed))
            except CallError as error:
                raise self._give_up(error) from None
        if reading.join:
            reply = self._redactor.answer(reading.join(reply))  # a key may have come in pieces
        understood = reading.read(reply)
        if self.throttle.counts_tokens:
            self._settle(understood.usage, body, reply)
        if cache:
            await cache.put(key, Kept(reply, clock.latency - before))
        return understood

    def _settle(self, usage: Usage | None, body: bytes, reply: bytes) -> None:
        if usage and usage.input_tokens is not None and usage.output_tokens is not None:
            self.throttle.spend(usage.input_tokens + usage.output_tokens - len(body) // BYTES_PER_TOKEN)
        else:
            self.throttle.spend(len(reply) // BYTES_PER_TOKEN)

    async def _attempt(self, url: URL, body: bytes, clock: Clock, streamed: bool) -> bytes:
        tokens = len(body) // BYTES_PER_TOKEN
        if not self.throttle.try_enter(tokens):
            await self.throttle.enter(tokens)
        started = monotonic()
        try:
            async with asyncio.timeout(clock.left):
                reply = await self._exchange(url, body, streamed)
        except TimeoutError:
            calls.failed(self._name)
            raise clock.expired(self._title) from None
        except CallError as error:
            calls.failed(self._name, error.throttled)
            if error.throttled:
                self.throttle.rejected(started, error.wait or 0)
            raise
        finally:
            elapsed = monotonic() - started
            clock.left -= elapsed
            self.throttle.leave()
        clock.latency += elapsed
        calls.answered(self._name, elapsed)
        self._successes += 1
        self._failures_in_a_row = 0
        self.throttle.succeeded()
        return reply

    async def _exchange(self, url: URL, body: bytes, streamed: bool) -> bytes:
        limit = MAX_STREAM_BYTES if streamed else MAX_REPLY_BYTES
        try:
            async with self._session.post(url, data=body, headers=self._headers, allow_redirects=False) as response:
                reply = bytearray()
                while chunk := await response.content.readany():
                    reply += chunk
                    if len(reply) > limit:
                        raise CallError(f"its reply is larger than {limit >> 20} MiB")
                    if streamed and reply[-24:].rstrip().endswith(b"\ndata: [DONE]"):
                        break  # some servers leave a finished stream open
        except aiohttp.ClientError as error:
            raise self._fault(error) from None
        if not 200 <= response.status < 300:
            raise error_of_reply(response.status, response.headers, self._redactor.error(bytes(reply)))
        return self._redactor.answer(bytes(reply))

    def _fault(self, error: aiohttp.ClientError) -> CallError:
        """Never with the error's own text, which can quote the request's headers or a proxy's password."""
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = getattr(error.certificate_error, "verify_message", "it is not valid")
            advice = "if a private CA signed it, name that in the Provider's tls.ca"
            return CallError(f"its certificate is not trusted ({cause}); {advice}", fatal="ProviderUntrusted")
        if isinstance(error, aiohttp.ClientHttpProxyError):
            cause = f"HTTP {error.status}"
        elif isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            cause = str(getattr(error, "os_error", None) or "no answer")
        else:
            return CallError(f"the connection broke ({type(error).__name__})", transient=True)
        route = " through the proxy that the environment names" if self._proxy else ""
        message = f"cannot connect to {self.spec.url}{route} ({cause}); check that address, and that it is up"
        return CallError(message, transient=True, systemic="ProviderUnreachable")

    async def _retry(self, last: CallError, call: Callable[[], Awaitable[bytes]]) -> bytes:
        """Kept off the path of calls that succeed at once, where it would cost more than the call."""
        spent, successes = 0, self._successes

        def exhausted(_: tenacity.RetryCallState) -> bool:
            nonlocal spent, successes
            # Being pushed back while other calls get through is slowing down, not failing.
            spent += not (last.throttled and self._successes > successes)
            successes = self._successes
            return spent > self._retries

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, CallError) and error.transient),
            wait=lambda state: last.wait or _BACKOFF(state),
            stop=exhausted,
            reraise=True,
        )
        async for attempt in retrying:
            with attempt:
                if attempt.retry_state.attempt_number > 1:
                    if self.before_retry:
                        await self.before_retry()
                    try:
                        return await call()
                    except CallError as error:
                        last = error
                raise last
        raise last

    def _give_up(self, error: CallError) -> Exception:
        message = f"{self._title}: {error.message}"
        if error.systemic:
            self._failures_in_a_row += 1
            never_reached = error.transient and not self._successes
            if never_reached or self._failures_in_a_row >= FAILURES_IN_A_ROW:
                return FatalRunError(error.systemic, message)
        return FatalRunError(error.fatal, message) if error.fatal else MeasurementError(message)
