"""Names that the operator, the CLI and the chart agree on."""

RUNNER_ACCOUNT = "evalops-runner"
READER_ACCOUNT = "evalops-reader"
WRITER_ACCOUNT = "evalops-writer"

RUNNER_AUDIENCE = "evalops.io/runner"
GATEWAY_AUDIENCE = "evalops.io/gateway"
TOKEN_HEADER = "X-Evalops-Token"  # the API server's proxy takes Authorization for itself
GATEWAY_ANNOTATION = "evalops.io/gateway"  # on the accounts: namespace/service:port

TARGET_CONTAINER = "target"
RUN_LABEL = "evalops.io/run"
SHARD_INDEX = "batch.kubernetes.io/job-completion-index"  # a pod's annotation
MANAGED = {"app.kubernetes.io/managed-by": "evalops"}
FINALIZER = "evalops.io/gate-results"


def job_name(owner: str, uid: str) -> str:
    """The admission policy knows runner pods by this form. It leaves room for an index, so no pod's name is cut."""
    return f"evalrun-{owner[:36].rstrip('-')}-{uid[:8]}"
