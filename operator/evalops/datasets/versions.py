"""The version lock: once a name and version have been active, they stand for the same cases for good."""

from evalops.api.base import Model, timestamp
from evalops.api.dataset import DatasetSpec
from evalops.errors import InputError
from evalops.store.evidence import Evidence


class _Lock(Model):
    digest: str
    locked_at: str


def _key(name: str, version: str) -> str:
    return f"versions/datasets/{name}/{version}.json"


def locked_digest(evidence: Evidence, name: str, version: str) -> str | None:
    lock = evidence.load(_key(name, version), _Lock)
    return lock.digest if lock else None


def lock_version(evidence: Evidence, name: str, spec: DatasetSpec, digest: str) -> None:
    """Ties an active version to these cases, and checks it."""
    if spec.version and spec.stage == "active" and not evidence.has(key := _key(name, spec.version)):
        evidence.save(key, _Lock(digest=digest, locked_at=timestamp()))
    check_version(evidence, name, spec, digest)


def check_version(evidence: Evidence, name: str, spec: DatasetSpec, digest: str) -> None:
    """Raises InputError if this version has been active with other cases, whatever its stage is now."""
    lock = evidence.load(_key(name, spec.version), _Lock) if spec.version else None
    if lock and lock.digest != digest:
        raise InputError(
            f"the cases of Dataset {name}@{spec.version} have changed since it became active at {lock.locked_at} "
            f"(from {lock.digest} to {digest}). Give it a new `version`, with `stage: draft` while you edit it, "
            f"or restore the cases. `evalops dataset diff {name}@{spec.version} MANIFEST` shows the changes"
        )
