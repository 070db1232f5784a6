"""What a binder says of itself."""

from evalops.api.base import Model

COVER = "binder.json"
EVIDENCE = "evidence"  # laid out as a namespace of a store is


class Cover(Model):
    format: int = 1
    run: str
    uid: str
    namespace: str
    exported_at: str
    evalops: str  # the version that wrote it
