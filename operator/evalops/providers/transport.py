"""HTTP exchanges with one Provider, through libcurl, which needs half of aiohttp's CPU for a call."""

import asyncio
import math
import os
import ssl
import tempfile
from contextlib import ExitStack
from time import monotonic
from typing import Any

import pycurl
from yarl import URL

from evalops.open_files import allow_many_open_files
from evalops.providers.addresses import Addresses
from evalops.providers.endpoint import Endpoint
from evalops.providers.faults import CallError

MAX_REPLY_BYTES = 16 << 20
MAX_STREAM_BYTES = 64 << 20  # each token comes in an envelope
CONNECT_SECONDS = 10
IDLE_SECONDS = 15  # for which a connection is kept
CLOSING_SECONDS = 0.02  # for a finished stream to end, so that its connection can be used again


def _trust(ca: str | None, stack: ExitStack) -> dict[int, Any]:
    """The system's authorities are where Python finds them, since a wheel's libcurl was built on another system."""
    system = ssl.get_default_verify_paths()
    for_proxy = {pycurl.PROXY_CAINFO: system.cafile, pycurl.PROXY_CAPATH: system.capath}
    if ca:
        # libcurl reads a file once, but CAINFO_BLOB for each connection: over 1 MiB for a bundle of public authorities.
        file = stack.enter_context(tempfile.NamedTemporaryFile(suffix=".pem"))  # noqa: SIM115
        file.write(ca.encode())
        file.flush()
        return {**for_proxy, pycurl.CAINFO: file.name, pycurl.CAPATH: None}
    return {**for_proxy, pycurl.CAINFO: system.cafile, pycurl.CAPATH: system.capath}


def _route(endpoint: Endpoint) -> tuple[URL, dict[int, Any]]:
    """Where connections go. libcurl would take a proxy's port to be 1080, and refuse an @ in its password."""
    if not (proxy := endpoint.proxy()):
        return URL(endpoint.spec.url), {pycurl.PROXY: b""}
    try:
        url = URL(proxy)
        return url, {pycurl.PROXY: str(url).encode(), pycurl.PROXYPORT: url.port or 0}
    except ValueError:
        return URL(), {pycurl.PROXY: proxy.encode()}


def _options(endpoint: Endpoint) -> dict[int, Any]:
    """By default libcurl verifies certificates, follows no redirect, and keeps no cookie."""
    headers = [f"{name}: {value}" if value.strip() else f"{name};" for name, value in endpoint.headers().items()]
    return {
        pycurl.HTTPHEADER: [header.encode() for header in (*headers, "Expect:")],  # or a long request waits for leave
        pycurl.ACCEPT_ENCODING: "gzip, deflate",
        pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,  # so a broken connection costs one call
        pycurl.PATH_AS_IS: True,
        pycurl.NOPROXY: "",
        pycurl.CONNECTTIMEOUT: CONNECT_SECONDS,
        pycurl.MAXAGE_CONN: IDLE_SECONDS,
        pycurl.UPLOAD_BUFFERSIZE: 16 << 10,  # the least, since each call in flight has one
        pycurl.NOSIGNAL: True,
    }


class _Handle:
    """Makes one exchange at a time."""

    def __init__(self, options: dict[int, Any]) -> None:
        self.head: list[bytes] = []
        self.reply = bytearray()
        self.limit = 0
        self.is_sent = False
        self.entries: list[str] | None = None
        self.stream_ended: asyncio.Event | None = None
        self.curl = pycurl.Curl()
        callbacks = {
            pycurl.PREREQFUNCTION: self._before_sending,
            pycurl.HEADERFUNCTION: self.head.append,
            pycurl.WRITEFUNCTION: self._receive,
        }
        for option, value in (options | callbacks).items():
            self.curl.setopt(option, value)

    def prepare(self, url: str, body: bytes | None, seconds: float, streamed: bool) -> None:
        self.is_sent = False
        self.limit = MAX_STREAM_BYTES if streamed else MAX_REPLY_BYTES
        self.stream_ended = asyncio.Event() if streamed else None
        setopt = self.curl.setopt
        setopt(pycurl.URL, url)
        setopt(pycurl.TIMEOUT_MS, max(1, math.ceil(seconds * 1000)))  # 0 would mean no limit
        if body is None:
            setopt(pycurl.HTTPGET, True)
        else:
            setopt(pycurl.POSTFIELDS, body)

    def _before_sending(self, *_: object) -> int:
        """If a connection that was used before breaks, libcurl sends the call again, but `retries` decides that."""
        again, self.is_sent = self.is_sent, True
        return int(pycurl.PREREQFUNC_ABORT if again else pycurl.PREREQFUNC_OK)

    def _receive(self, chunk: bytes) -> int | None:
        self.reply += chunk
        if self.stream_ended and self.reply[-24:].rstrip().endswith(b"\ndata: [DONE]"):
            self.stream_ended.set()
        return 0 if len(self.reply) > self.limit else None  # taking none of it ends the exchange


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._url = endpoint.spec.url
        self._files = ExitStack()
        first_hop, route = _route(endpoint)
        self._options = _options(endpoint) | route | _trust(endpoint.ca, self._files)
        self._addresses = Addresses(first_hop)
        self._idle: list[_Handle] = []
        self._multi = pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, 1 << 16)  # or it closes connections whenever few calls are in flight
        allow_many_open_files()

    async def close(self) -> None:
        self._addresses.close()
        await self._multi.aclose()
        self._files.close()

    async def exchange(
        self, url: str, body: bytes | None, seconds: float, streamed: bool = False
    ) -> tuple[int, list[bytes], bytes]:
        """The reply's status, header lines and body. Without a body it is a GET. Raises TimeoutError or CallError."""
        addresses = self._addresses
        addresses.refresh()
        if addresses.entries is None:
            started = monotonic()
            await addresses.wait(min(seconds, CONNECT_SECONDS))
            seconds -= monotonic() - started
        handle = self._idle.pop() if self._idle else _Handle(self._options)
        if addresses.entries and handle.entries is not addresses.entries:
            handle.entries = addresses.entries
            handle.curl.setopt(pycurl.RESOLVE, handle.entries)
        handle.prepare(url, body, seconds, streamed)
        transfer = self._multi.add_handle(handle.curl)
        try:
            await (_until_ended(transfer, handle.stream_ended) if handle.stream_ended else transfer)
        except pycurl.error as error:
            raise self._fault(handle, seconds, *error.args) from None
        else:
            if not handle.reply and b"".join(handle.head[-1:]).strip():  # libcurl takes that for an empty reply
                raise CallError("the connection broke (within the reply's headers)", transient=True)
            return handle.curl.getinfo(pycurl.RESPONSE_CODE), handle.head.copy(), bytes(handle.reply)
        finally:
            if streamed:  # pycurl lets go of the handle in a callback of the transfer's, which may not have run yet
                transfer.add_done_callback(lambda _: self._release(handle))
            else:
                self._release(handle)

    def _release(self, handle: _Handle) -> None:
        handle.head.clear()
        handle.reply.clear()
        self._idle.append(handle)

    def _fault(self, handle: _Handle, seconds: float, code: int, text: str = "") -> Exception:
        """libcurl's own text can quote a proxy's password, so it is shown only for a certificate."""
        if len(handle.reply) > handle.limit:
            return CallError(f"its reply is larger than {handle.limit >> 20} MiB")
        if code == pycurl.E_OPERATION_TIMEDOUT and (handle.is_sent or seconds <= CONNECT_SECONDS):
            return TimeoutError()
        if code in (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CACERT_BADFILE):
            advice = "if a private CA signed it, name that in the Provider's tls.ca"
            return CallError(f"its certificate is not trusted ({text}); {advice}", fatal="ProviderUntrusted")
        if handle.is_sent:
            cause = pycurl.easy_strerror(pycurl.E_GOT_NOTHING if code == pycurl.E_ABORTED_BY_CALLBACK else code)
            return CallError(f"the connection broke ({cause})", transient=True)
        tunnel = handle.curl.getinfo(pycurl.HTTP_CONNECTCODE)
        cause = f"HTTP {tunnel}" if tunnel >= 300 else pycurl.easy_strerror(code)
        if code == pycurl.E_COULDNT_CONNECT and (number := handle.curl.getinfo(pycurl.OS_ERRNO)):
            cause = os.strerror(number)
        route = " through the proxy that the environment names" if self._options[pycurl.PROXY] else ""
        message = f"cannot connect to {self._url}{route} ({cause}); check that address, and that it is up"
        return CallError(message, transient=True, systemic="ProviderUnreachable")


async def _until_ended(transfer: asyncio.Future[Any], stream_ended: asyncio.Event) -> None:
    """Some servers leave a finished stream open, or break it off."""
    ending = asyncio.ensure_future(stream_ended.wait())
    try:
        await asyncio.wait((transfer, ending), return_when=asyncio.FIRST_COMPLETED)
        if not transfer.done():
            await asyncio.wait((transfer,), timeout=CLOSING_SECONDS)
        if transfer.done() and (error := transfer.exception()) and not stream_ended.is_set():
            raise error
    finally:
        ending.cancel()
        transfer.cancel()
