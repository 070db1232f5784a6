"""What all routes answer with."""

import asyncio
import io
import logging
from typing import IO, Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from evalops.errors import InputError, UnavailableError
from evalops.metrics import GATEWAY_REQUESTS

_CHUNK = 1 << 20
log = logging.getLogger(__name__)


class RefusedError(Exception):
    def __init__(self, status: int, message: str, **details: str) -> None:
        super().__init__(message)
        self.status = status
        self.details = details


def json_reply(content: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), status=status, content_type="application/json")


async def file_reply(request: web.Request, file: IO[bytes]) -> web.StreamResponse:
    """With its length, so that a reader can tell when it was cut off."""
    with file:
        response = web.StreamResponse(headers={"Content-Type": "application/octet-stream"})
        response.content_length = file.seek(0, io.SEEK_END)
        file.seek(0)
        await response.prepare(request)
        while chunk := await asyncio.to_thread(file.read, _CHUNK):
            await response.write(chunk)
    return response


async def read_body(request: web.Request, limit: int) -> bytes:
    return await request.clone(client_max_size=limit + 1).read()


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Errors take the form of a Kubernetes Status, so that one client reads ours and the proxy's."""
    try:
        response = await handler(request)
    except RefusedError as error:
        response = json_reply({"message": str(error), "details": error.details}, error.status)
    except web.HTTPException as error:
        response = json_reply({"message": error.text}, error.status)
    except (InputError, msgspec.DecodeError) as error:
        response = json_reply({"message": str(error)}, 400)
    except UnavailableError as error:
        log.warning("%s %s: %s", request.method, request.path, error)
        response = json_reply({"message": str(error)}, 503)
    if response.status == 429:
        response.headers.setdefault("Retry-After", "2")
    GATEWAY_REQUESTS.labels(request.match_info.route.name or "none", response.status).inc()
    return response
