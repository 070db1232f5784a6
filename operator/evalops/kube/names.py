"""Names that the operator, the CLI and the chart agree on."""

RUNNER_ACCOUNT = "evalops-runner"
READER_ACCOUNT = "evalops-reader"
WRITER_ACCOUNT = "evalops-writer"
HOLDOUT_ACCOUNT = "evalops-holdout-reader"
HOLDOUTS = "holdouts"  # the RBAC resource for the contents of holdout and redTeam cases

RUNNER_AUDIENCE = "evalops.io/runner"
GATEWAY_AUDIENCE = "evalops.io/gateway"
TOKEN_HEADER = "X-Evalops-Token"  # the API server's proxy takes Authorization for itself
WITHHELD_HEADER = "X-Evalops-Withheld"
GATEWAY_ANNOTATION = "evalops.io/gateway"  # on the accounts: namespace/[https:]service:port

TARGET_CONTAINER = "target"
RUN_LABEL = "evalops.io/run"
DATASET_LABEL = "evalops.io/dataset"
CALIBRATION_LABEL = "evalops.io/calibration"  # on a run: the judge that it calibrates
SHARD_INDEX = "batch.kubernetes.io/job-completion-index"  # a pod's annotation
MANAGED = {"app.kubernetes.io/managed-by": "evalops"}
FINALIZER = "evalops.io/gate-results"


def job_name(owner: str, uid: str) -> str:
    """The admission policy knows runner pods by this form. It leaves room for an index, so no pod's name is cut."""
    return f"evalrun-{owner[:36].rstrip('-')}-{uid[:8]}"
