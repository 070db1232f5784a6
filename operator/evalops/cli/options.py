"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from evalops.store import open_store
from evalops.store.evidence import LOCAL_NAMESPACE, Evidence

DEFAULT_STORE = ".evalops"

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Manifests, folders of them, or - for stdin.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's name (the newest of that name) or its UID.")]
StoreOption = Annotated[
    str, typer.Option("--store", envvar="EVALOPS_STORE", help="The local store: a folder, or s3://bucket/prefix.")
]
NamespaceOption = Annotated[str | None, typer.Option("--namespace", "-n", help="This namespace of the cluster.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Set a field of each EvalRun, such as components.gitSha=3f2a9c1."),
]
RunLabels = Annotated[list[str] | None, typer.Option("--label", metavar="NAME=VALUE", help="Label each EvalRun.")]
Output = Annotated[Literal["text", "json"], typer.Option("--output", "-o", help="json prints a List of every object.")]


def open_evidence(store: str, namespace: str | None = None) -> Evidence:
    """With a namespace, the cluster's, which can only be read."""
    if namespace is not None:
        from evalops.cli.cluster import Cluster

        return Cluster(namespace).evidence()
    return Evidence(open_store(store), LOCAL_NAMESPACE)
