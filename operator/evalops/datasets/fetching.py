"""Downloads a `url` or `object` source: in the CLI on a laptop, and in a pod of the Dataset's Job on a cluster."""

import hashlib
import ssl
from dataclasses import dataclass, field
from typing import IO
from urllib.parse import quote

import aiohttp
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential
from yarl import URL

from evalops.api.provider import ProviderSpec
from evalops.datasets import limits
from evalops.datasets.orders import Order
from evalops.errors import InputError
from evalops.providers.endpoint import Endpoint

MAX_REDIRECTS = 5
ATTEMPTS = 4
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=60)
_REDIRECTS = (301, 302, 303, 307, 308)
_ADVICE = {401: "check the credential", 403: "check the credential and the path", 404: "check the path"}


class _PassingError(InputError):
    """Another attempt may work."""


@dataclass(frozen=True)
class _Request:
    url: URL
    headers: dict[str, str] = field(default_factory=dict)
    trust: ssl.SSLContext | bool = True


def _first_request(order: Order, secrets: dict[str, str]) -> _Request:
    if order.source.url:
        return _Request(URL(order.source.url.url, encoded=order.source.url.url.isascii()))
    assert order.source.object
    assert order.provider
    spec = order.provider.spec
    endpoint = Endpoint(order.provider.name, spec, secrets.get("credential"), order.provider.ca)
    url, headers = endpoint.url("/" + quote(order.source.object.path)), dict(endpoint.headers())
    if spec.protocol == "s3":
        headers = dict(spec.headers)
        if spec.s3 and spec.credential:
            from evalops.store.s3 import signed_headers

            keys = (secrets["accessKeyId"], secrets["credential"], secrets.get("sessionToken"))
            headers = signed_headers(str(url), headers, spec.s3.region, keys)
    return _Request(url, headers, endpoint.trust())


def _redirected(request: _Request, location: str) -> _Request:
    """It carries none of the Provider's headers, wherever it leads."""
    try:
        url = request.url.join(URL(location, encoded=location.isascii())).with_user(None)
    except ValueError:
        raise InputError(f"{request.url.host} redirects to something that is no URL") from None
    if url.scheme not in ("https", request.url.scheme):
        raise InputError(f"{request.url.host} redirects from {request.url.scheme} to another scheme, which is refused")
    return _Request(url, trust=request.trust if url.host == request.url.host else True)


async def _save(reply: aiohttp.ClientResponse, file: IO[bytes]) -> str:
    if reply.status != 200:  # its body may echo the request, so it is not quoted
        fault = _PassingError if reply.status >= 500 or reply.status in (408, 429) else InputError
        raise fault(f"{reply.url.host} answered HTTP {reply.status}; {_ADVICE.get(reply.status, 'check the server')}")
    if (reply.content_length or 0) > limits.MAX_BYTES:
        raise InputError(limits.TOO_BIG)
    file.seek(0)
    file.truncate()
    digest, size = hashlib.sha256(), 0
    async for chunk in reply.content.iter_any():
        if (size := size + len(chunk)) > limits.MAX_BYTES:
            raise InputError(limits.TOO_BIG)
        digest.update(chunk)
        file.write(chunk)
    if not size:
        raise InputError("the file is empty")
    file.seek(0)
    return f"sha256:{digest.hexdigest()}"


@retry(
    retry=retry_if_exception_type(_PassingError),
    stop=stop_after_attempt(ATTEMPTS),
    wait=wait_exponential(0.3),
    reraise=True,
)
async def _download(session: aiohttp.ClientSession, request: _Request, file: IO[bytes]) -> str:
    for _ in range(MAX_REDIRECTS + 1):
        proxy = Endpoint("", ProviderSpec.model_construct(protocol="http", url=str(request.url))).proxy()
        try:
            async with session.get(
                request.url, headers=request.headers, ssl=request.trust, proxy=proxy, allow_redirects=False
            ) as reply:
                if reply.status not in _REDIRECTS or "Location" not in reply.headers:
                    return await _save(reply, file)
                request = _redirected(request, reply.headers["Location"])
        except aiohttp.ClientConnectorCertificateError:
            advice = "for a private CA, use an `object` whose Provider has tls.ca"
            raise InputError(f"the certificate of {request.url.host} is not trusted; {advice}") from None
        except (aiohttp.ClientError, TimeoutError) as error:  # their texts can quote the request's headers
            raise _PassingError(f"the download from {request.url.host} failed ({type(error).__name__})") from None
    raise InputError(f"the server redirects more than {MAX_REDIRECTS} times")


async def fetch(order: Order, secrets: dict[str, str], file: IO[bytes]) -> str:
    """Fills the file and gives its digest, or raises InputError. `secrets` has the values of the Provider's."""
    # The file is wanted as it is stored, since a .gz is often served with a Content-Encoding.
    async with aiohttp.ClientSession(
        headers={"Accept-Encoding": "identity"},
        auto_decompress=False,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_TIMEOUT,
    ) as session:
        digest = await _download(session, _first_request(order, secrets), file)
    if order.source.pinned not in (None, digest):
        raise InputError(f"the file has the digest {digest}, not {order.source.pinned}; if it is right, update sha256")
    return digest
