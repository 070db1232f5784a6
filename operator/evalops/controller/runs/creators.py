"""Records who created what a run pinned. managedFields names only a tool, so this rests on an annotation."""

import asyncio
from collections.abc import Sequence

from evalops.api.base import Resource
from evalops.api.dataset import Dataset
from evalops.api.evaluator import Evaluator
from evalops.api.gate import Gate
from evalops.api.gate_result import Pin
from evalops.api.plan import Plan
from evalops.api.provenance import CREATED_BY, CREATORS, Creators
from evalops.api.provider import Provider
from evalops.controller.context import Context
from evalops.kube.api import Body, Collection
from evalops.kube.approvals import guarded_since
from evalops.lifecycle.approvals import is_vouched_for

_POLICY = "evalops-creators"


async def record_creators(context: Context, run: Body, plan: Plan) -> None:
    inputs, namespace = plan.inputs, plan.run.namespace
    pinned: dict[type[Resource], Sequence[Pin]] = {
        Dataset: inputs.datasets,
        Evaluator: inputs.evaluators,
        Gate: inputs.gates,
        Provider: inputs.providers,
    }
    reads = (context.api.get(Collection.of(kind), namespace, pin.name) for kind, pins in pinned.items() for pin in pins)
    bodies = [run, *await asyncio.gather(*reads)]
    if not (named := [body for body in bodies if body and body["metadata"].get("annotations", {}).get(CREATED_BY)]):
        return
    since, users = await guarded_since(context.api, _POLICY), {}
    for body in named:
        made = body["metadata"]["creationTimestamp"]
        if is_vouched_for(made, since) and made <= plan.started_at:  # a later one is not the one that was pinned
            users[f"{body['kind']}/{body['metadata']['name']}"] = body["metadata"]["annotations"][CREATED_BY]
    await asyncio.to_thread(context.evidence(namespace).run(plan.run.uid).save, CREATORS, Creators(users=users))
