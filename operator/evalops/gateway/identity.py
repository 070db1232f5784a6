"""Who is calling, as the API server vouches for it."""

import hashlib
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import web

from evalops.api import GROUP
from evalops.gateway.limits import LIMITS
from evalops.gateway.replies import RefusedError
from evalops.kube.api import JOBS, PODS, AsyncApi, Body, controller_of
from evalops.kube.names import GATEWAY_AUDIENCE, RUNNER_ACCOUNT, RUNNER_AUDIENCE, SHARD_INDEX, TOKEN_HEADER, job_name

T = TypeVar("T")

TRUST_SECONDS = 60
_REMEMBERED = 10_000
_COUNTED = web.RequestKey("counted", bool)


@dataclass(frozen=True)
class Runner:
    """A pod of a Job that the operator made for one of its objects."""

    namespace: str
    owner: str
    owner_uid: str
    shard: int
    pod: str


class Identities:
    def __init__(self, api: AsyncApi) -> None:
        self._api = api
        self._proven: dict[Hashable, tuple[float, Hashable, Any]] = {}

    async def runner(self, request: web.Request, owner_kind: str = "EvalRun") -> Runner:
        return await self._remembered(request, RUNNER_AUDIENCE, owner_kind, lambda user: self._runner(user, owner_kind))

    async def pod_of(self, runner: Runner) -> Body | None:
        return await self._api.get(PODS, runner.namespace, runner.pod)

    async def authorize(self, request: web.Request, namespace: str, verb: str, resource: str) -> None:
        """`resource` exists only in RBAC rules, such as `evidence`."""
        question = (namespace, verb, resource)
        await self._remembered(
            request, GATEWAY_AUDIENCE, question, lambda user: self._authorize(user, _action(*question))
        )

    async def may(self, request: web.Request, namespace: str, verb: str, resource: str) -> bool:
        """For a right that most callers lack, so a refusal is remembered too."""

        async def ask(user: Body) -> bool:
            try:
                await self._authorize(user, _action(namespace, verb, resource))
            except RefusedError:
                return False
            return True

        return await self._remembered(request, GATEWAY_AUDIENCE, ("may", namespace, verb, resource), ask)

    async def _remembered(
        self, request: web.Request, audience: str, question: Hashable, prove: Callable[[Body], Awaitable[T]]
    ) -> T:
        token, limits = _token(request), request.app[LIMITS]
        key = (hashlib.sha256(token.encode()).digest(), question)
        known = self._proven.get(key)
        if known is None or time.monotonic() > known[0]:
            async with limits.reviewing:
                if known is None:  # strangers at its address do not shut out a token that has proved good
                    limits.check_strangers(request)
                self._proven.pop(key, None)
                try:
                    user = await self._user(token, audience)
                    caller = (user["username"], *user.get("extra", {}).get("authentication.kubernetes.io/pod-uid", ()))
                    known = self._proven[key] = (time.monotonic() + TRUST_SECONDS, caller, await prove(user))
                except RefusedError:
                    limits.count_stranger(request)
                    raise
            if len(self._proven) > _REMEMBERED:
                del self._proven[next(iter(self._proven))]
        if not request.get(_COUNTED):
            limits.count_request(known[1])
            request[_COUNTED] = True
        answer: T = known[2]
        return answer

    async def _user(self, token: str, audience: str) -> Body:
        review = {"spec": {"token": token, "audiences": [audience]}}
        status = (await self._api.call("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review))["status"]
        if not status.get("authenticated") or audience not in status.get("audiences", ()):
            raise RefusedError(401, f"the token is not a current one with the audience {audience}")
        user: Body = status["user"]
        return user

    async def _authorize(self, user: Body, action: dict[str, str]) -> None:
        subject = {"user": user["username"]} | {key: user[key] for key in ("uid", "groups", "extra") if key in user}
        review = {"spec": subject | {"resourceAttributes": action}}
        reply = await self._api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        if not reply["status"]["allowed"]:
            raise RefusedError(
                403, "{} may not {verb} {resource} in namespace {namespace}".format(*subject.values(), **action)
            )

    async def _runner(self, user: Body, owner_kind: str) -> Runner:
        refusal = RefusedError(403, f"{user['username']} is not a pod of a runner Job")
        match user["username"].split(":"), user.get("extra", {}):
            case ["system", "serviceaccount", namespace, account], {
                "authentication.kubernetes.io/pod-name": [pod_name],
                "authentication.kubernetes.io/pod-uid": [pod_uid],
            } if account == RUNNER_ACCOUNT:
                pod = await self._api.get(PODS, namespace, pod_name)
            case _:
                raise refusal
        if not pod or pod["metadata"]["uid"] != pod_uid or not (claimed := controller_of(pod, "Job")):
            raise refusal
        job = await self._api.get(JOBS, namespace, claimed["name"])
        if not job or job["metadata"]["uid"] != claimed["uid"] or not (owner := controller_of(job, owner_kind)):
            raise refusal
        index = pod["metadata"].get("annotations", {}).get(SHARD_INDEX, "")
        if claimed["name"] != job_name(owner["name"], owner["uid"]) or not index.isdecimal():
            raise refusal
        return Runner(namespace, owner["name"], owner["uid"], int(index), pod_name)


def _action(namespace: str, verb: str, resource: str) -> dict[str, str]:
    return {"group": GROUP, "namespace": namespace, "verb": verb, "resource": resource}


def _token(request: web.Request) -> str:
    token = request.headers.get(TOKEN_HEADER) or request.headers.get("Authorization", "").removeprefix("Bearer ")
    if not token or not token.isascii():
        raise RefusedError(401, f"send a ServiceAccount's token in the header {TOKEN_HEADER}")
    return token
