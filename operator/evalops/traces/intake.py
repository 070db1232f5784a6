"""The receiver's work, which has a process of its own: unpack, read, sample, redact and store."""

import gzip
import io
import os
import resource
import shutil
import signal
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from evalops.errors import UnavailableError
from evalops.store import open_store
from evalops.store.lines import compress
from evalops.traces.archive import Archive
from evalops.traces.otlp_json import from_json
from evalops.traces.otlp_protobuf import from_protobuf
from evalops.traces.redaction import Redactor
from evalops.traces.sampling import Keeping, Sampler
from evalops.traces.spans import RISK, Span, TooLargeError

MAX_BYTES = 16 << 20  # of a request, as sent and unpacked
MAX_SPANS = 50_000
MAX_SPAN_BYTES = 2 << 20
MAX_STORED_BYTES = 128 << 20  # of a request's spans, each of which is stored with its resource
_CPU_SECONDS = 5  # for a request
_MEMORY = 768 << 20
_RESERVE = 2 << 30  # of a volume, or a fifth of it if that is less, is left for evaluations

_encode = msgspec.json.Encoder().encode
_redactor = lru_cache(maxsize=64)(Redactor)


class Export(NamedTuple):
    body: bytes
    is_json: bool = False
    is_gzip: bool = False


class Receipt(NamedTuple):
    status: int = 200
    message: str = ""
    stored: int = 0
    sampled_out: int = 0
    rejected: int = 0


def _out_of_time(*_: object) -> None:
    raise TooLargeError(f"the request takes over {_CPU_SECONDS} seconds to read")


@contextmanager
def _time_limit() -> Iterator[None]:
    """Text can be written so that it is slow to redact, and other namespaces are waiting."""
    is_confined = signal.getsignal(signal.SIGVTALRM) is _out_of_time
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS if is_confined else 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _read(export: Export) -> list[Span]:
    body = export.body
    if export.is_gzip:
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise ValueError("the body is not whole gzip, though its Content-Encoding says so") from None
    if len(body) > MAX_BYTES:
        raise TooLargeError(f"a request may unpack to {MAX_BYTES >> 20} MiB")
    spans = list(islice((from_json if export.is_json else from_protobuf)(body), MAX_SPANS + 1))
    if len(spans) > MAX_SPANS:
        raise TooLargeError(f"a request may have {MAX_SPANS:,} spans")
    return spans


class Intake:
    def __init__(self, store: str) -> None:
        self._archive, self._sampler = Archive(open_store(store)), Sampler()
        self._volume = None if "://" in store else Path(store).absolute()

    def commit(self, namespace: str, keeping: Keeping, exports: list[Export]) -> list[Receipt]:
        """Several requests in one write. It returns once they are durable, or raises UnavailableError."""
        self._require_room()
        receipts, packed = [], bytearray()
        for export in exports:
            try:
                with _time_limit():
                    receipt, lines = self._prepare(namespace, keeping, _read(export))
                packed += compress(lines) if lines else b""
            except ValueError as error:
                receipt = Receipt(400, str(error))
            except RecursionError:
                receipt = Receipt(400, "an attribute is nested too deeply")
            except (TooLargeError, MemoryError) as error:
                receipt = Receipt(413, f"{str(error) or 'the request needs too much memory'}; send smaller batches")
            receipts.append(receipt)
        if packed:
            self._archive.put(namespace, bytes(packed))
        return receipts

    def _prepare(self, namespace: str, keeping: Keeping, spans: list[Span]) -> tuple[Receipt, bytearray]:
        valid = [span for span in spans if span.trace and span.id]
        kept, marks = self._sampler.sift(namespace, valid, keeping)
        _redactor(keeping.fields).spans(kept)
        lines, oversized = bytearray(), 0
        for span in kept:
            if len(line := _encode(span)) > MAX_SPAN_BYTES:
                oversized += 1
                # Without it the trace could pass for a harmless one, so it is marked as not whole.
                outline = replace(span, name="", attributes={RISK: span.risk}, resource={}, events=[], error=None)
                line = _encode(outline) + b"\n" + _encode(Span(span.trace))
            lines += line + b"\n"
            if len(lines) > MAX_STORED_BYTES:
                raise TooLargeError(f"its spans and their resources take {MAX_STORED_BYTES >> 20} MiB")
        lines += b"".join(_encode(mark) + b"\n" for mark in marks)
        rejected = len(spans) - len(valid) + oversized
        message = f"a span needs a valid trace id and span id, and may take {MAX_SPAN_BYTES >> 20} MiB"
        return Receipt(200, message if rejected else "", len(kept) - oversized, len(valid) - len(kept), rejected), lines

    def _require_room(self) -> None:
        if self._volume:
            usage = shutil.disk_usage(next(path for path in (self._volume, *self._volume.parents) if path.exists()))
            if usage.free < min(_RESERVE, usage.total // 5):
                raise UnavailableError("the store is nearly full; enlarge it, or sample or retain fewer traces")


def confine() -> None:
    """Evaluations come first, for the processor and for memory."""
    os.nice(10)
    signal.signal(signal.SIGVTALRM, _out_of_time)
    inherited = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (inherited + _MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would hold what has not been redacted


_intake = lru_cache(maxsize=1)(Intake)


def commit(store: str, namespace: str, keeping: Keeping, exports: list[Export]) -> list[Receipt]:
    return _intake(store).commit(namespace, keeping, exports)
