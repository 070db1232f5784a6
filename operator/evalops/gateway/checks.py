"""The routes that promotion tools ask. Only a yes is 2xx, apart from the rollback hook, where 2xx means roll back."""

from typing import Any

import msgspec
from aiohttp import web
from pydantic import ValidationError

from evalops.api import GROUP
from evalops.api.problems import problems_in
from evalops.api.promotion import Answer, Question
from evalops.errors import InputError
from evalops.gateway.evidence import NAMESPACE
from evalops.gateway.identity import Identities
from evalops.gateway.replies import RefusedError, json_reply, read_body
from evalops.kube.api import AsyncApi, Collection
from evalops.kube.checks import Checks
from evalops.kube.names import TOKEN_HEADER
from evalops.store import Store
from evalops.store.evidence import Evidence
from evalops.text import quote

# Flagger can send no header and read no Secret, so a namespace may bind the role to this name, which is no real user's.
ANONYMOUS = "evalops:anonymous"
DEPLOYMENTS = Collection("apps/v1", "deployments")
_MAX_BYTES = 64 << 10
_NOT_YET, _NO = 409, 412
_COMPONENT = "component."


class _FlaggerCall(msgspec.Struct):
    name: str
    namespace: str
    metadata: dict[str, str] = {}


class CheckRoutes:
    def __init__(self, api: AsyncApi, identities: Identities, store: Store) -> None:
        self._api, self._identities, self._store = api, identities, store
        self._checks = Checks(api)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(f"{NAMESPACE}/checks", self._by_query, name="checks", allow_head=False),
            web.post(f"{NAMESPACE}/checks", self._by_body, name="checks"),
            web.post(f"{NAMESPACE}/checks/flagger", self._flagger, name="flagger"),
            web.post(f"{NAMESPACE}/checks/flagger/rollback", self._rollback, name="flagger-rollback"),
        ]

    async def _by_query(self, request: web.Request) -> web.Response:
        is_known = await self._admit(request)
        if len(fields := dict(request.query)) < len(request.query):
            raise InputError("a parameter is given twice; ask about one candidate and one gate at a time")
        return _reply(await self._ask(request, _nested(fields), is_known))

    async def _by_body(self, request: web.Request) -> web.Response:
        is_known = await self._admit(request)
        fields = msgspec.json.decode(await read_body(request, _MAX_BYTES), type=dict)
        return _reply(await self._ask(request, fields, is_known))

    async def _flagger(self, request: web.Request) -> web.Response:
        return _reply(await self._about_canary(request))

    async def _rollback(self, request: web.Request) -> web.Response:
        given = await self._about_canary(request)
        return json_reply({"rollback": given.is_adverse, "message": given.message}, 200 if given.is_adverse else _NO)

    async def _about_canary(self, request: web.Request) -> Answer:
        """Flagger sends no image, and one written in the Canary would go stale, so the Deployment is read."""
        is_known = await self._admit(request)
        call = msgspec.json.decode(await read_body(request, _MAX_BYTES), type=_FlaggerCall)
        namespace, fields = request.match_info["namespace"], dict(call.metadata)
        if "image" in fields:
            raise InputError("metadata.image: the image is read from the Deployment; remove this")
        if call.namespace != namespace:
            raise InputError(f"the Canary is in namespace {quote(call.namespace)}; put that in the webhook's URL")
        name, wanted = fields.pop("deployment", call.name), fields.pop("container", None)
        if (deployment := await self._api.get(DEPLOYMENTS, namespace, name)) is None:
            raise InputError(f"there is no Deployment {quote(name)}; set metadata.deployment to the Canary's target")
        containers = deployment["spec"]["template"]["spec"]["containers"]
        images = [container["image"] for container in containers if wanted in (None, container["name"])]
        if len(images) != 1:
            raise InputError("set metadata.container to the name of the Deployment's container that is evaluated")
        return await self._ask(request, _nested(fields) | {"image": images[0]}, is_known)

    async def _admit(self, request: web.Request) -> bool:
        """Whether the caller has proved who it is."""
        namespace = request.match_info["namespace"]
        if TOKEN_HEADER in request.headers or "Authorization" in request.headers:
            try:
                await self._identities.authorize(request, namespace, "get", "evidence")
            except RefusedError:
                await self._identities.authorize(request, namespace, "get", "checks")
            return True
        action = {"group": GROUP, "namespace": namespace, "verb": "get", "resource": "checks"}
        review = {"spec": {"user": ANONYMOUS, "resourceAttributes": action}}
        reply = await self._api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        if not reply["status"]["allowed"]:
            advice = f"or bind the ClusterRole evalops-checker to the user {ANONYMOUS} in namespace {namespace}"
            raise RefusedError(401, f"send a ServiceAccount's token in the header {TOKEN_HEADER}, {advice}")
        return False

    async def _ask(self, request: web.Request, fields: dict[str, Any], is_known: bool) -> Answer:
        try:
            question = Question.model_validate(fields, by_name=False)
        except ValidationError as error:
            raise InputError("; ".join(map(str, problems_in(error, Question)))) from None
        given = await self._checks.ask(Evidence(self._store, request.match_info["namespace"]), question)
        # A verdict's message may quote the tenant's data, and names its approvers.
        return given if is_known else given.model_copy(update={"message": given.reason})


def _nested(flat: dict[str, str]) -> dict[str, Any]:
    components = {name.removeprefix(_COMPONENT): value for name, value in flat.items() if name.startswith(_COMPONENT)}
    return {"components": components} | {name: value for name, value in flat.items() if not name.startswith(_COMPONENT)}


def _reply(given: Answer) -> web.Response:
    if given.allowed:
        return json_reply(given.dump())
    # `details` is where a Kubernetes client looks in a refusal.
    return json_reply(given.dump() | {"details": given.dump()}, _NOT_YET if given.is_waiting else _NO)
