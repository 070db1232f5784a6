"""HTTP calls to one Provider."""

import asyncio
from time import monotonic

import aiohttp
import tenacity
from multidict import CIMultiDict
from yarl import URL

from evalops import __version__
from evalops.api.provider import ProviderSpec
from evalops.errors import FatalRunError, MeasurementError
from evalops.providers.faults import CallError, error_of_reply
from evalops.providers.throttle import Throttle

MAX_REPLY_BYTES = 16 << 20
CONNECT_SECONDS = 10
FAILURES_IN_A_ROW = 50  # of a kind that has nothing to do with the case
_BACKOFF = tenacity.wait_exponential(multiplier=0.4, max=20) + tenacity.wait_random(0, 0.3)


class Clock:
    """The time that one case's calls take. Waiting for a rate limit or between tries is not part of it."""

    __slots__ = ("latency", "left", "limit")

    def __init__(self, limit: float) -> None:
        self.limit = self.left = limit
        self.latency = 0.0


class Connection:
    def __init__(self, name: str, spec: ProviderSpec, credential: str | None, retries: int) -> None:
        self.spec = spec
        self.throttle = Throttle(spec.limits)
        self._title = f"Provider {name}"
        self._retries = retries
        self._credential = credential.encode() if credential else b""
        self._successes = 0
        self._failures_in_a_row = 0
        self._headers = CIMultiDict({"Content-Type": "application/json", "User-Agent": f"evalops/{__version__}"})
        if credential:
            self._headers["Authorization"] = f"Bearer {credential}"
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),  # a cookie would carry state from one case to the next
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
        )

    async def close(self) -> None:
        await self._session.close()

    def url(self, path: str) -> URL:
        return URL(self.spec.url.rstrip("/") + path)

    async def post(self, url: URL, body: bytes, clock: Clock) -> bytes:
        try:
            return await self._attempt(url, body, clock)
        except CallError as error:
            first = error
        try:
            return await self._retry(first, url, body, clock)
        except CallError as error:
            raise self._give_up(error) from None

    async def _attempt(self, url: URL, body: bytes, clock: Clock) -> bytes:
        if not self.throttle.try_enter():
            await self.throttle.enter()
        started = monotonic()
        try:
            async with asyncio.timeout(clock.left):
                reply = await self._exchange(url, body)
        except TimeoutError:
            raise MeasurementError(f"{self._title} did not answer within caseTimeout ({clock.limit:g}s)") from None
        except CallError as error:
            if error.throttled:
                self.throttle.rejected(started, error.wait or 0)
            raise
        finally:
            elapsed = monotonic() - started
            clock.left -= elapsed
            self.throttle.leave()
        clock.latency += elapsed
        self._successes += 1
        self._failures_in_a_row = 0
        self.throttle.succeeded()
        return reply

    async def _exchange(self, url: URL, body: bytes) -> bytes:
        try:
            async with self._session.post(url, data=body, headers=self._headers, allow_redirects=False) as response:
                reply = bytearray()
                while chunk := await response.content.readany():
                    reply += chunk
                    if len(reply) > MAX_REPLY_BYTES:
                        raise CallError(f"its reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = getattr(error, "os_error", None) or "no answer"
            message = f"cannot connect to {self.spec.url} ({cause}); check its url and that it is up"
            raise CallError(message, transient=True, systemic="ProviderUnreachable") from None
        except aiohttp.ClientError as error:
            # Not its text, which can quote the request's headers.
            raise CallError(f"the connection broke ({type(error).__name__})", transient=True) from None
        succeeded = 200 <= response.status < 300
        # Servers echo keys. In an answer, a short placeholder key is more likely an ordinary word.
        if len(self._credential) >= (16 if succeeded else 4) and self._credential in reply:
            reply = reply.replace(self._credential, b"[credential]")
        if not succeeded:
            raise error_of_reply(response.status, response.headers, bytes(reply))
        return bytes(reply)

    async def _retry(self, last: CallError, url: URL, body: bytes, clock: Clock) -> bytes:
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
                    try:
                        return await self._attempt(url, body, clock)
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
