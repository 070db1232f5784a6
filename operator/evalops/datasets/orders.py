"""What passes between the operator and the pod that fetches a Dataset's file."""

from collections.abc import Mapping

from evalops.api.base import Model
from evalops.api.dataset import Source
from evalops.api.fields import Digest
from evalops.api.plan import PinnedProvider
from evalops.errors import InputError

ORDER_VARIABLE, TICKET_VARIABLE = "EVALOPS_ORDER", "EVALOPS_TICKET"


class Order(Model):
    """What to fetch. It holds no secret."""

    source: Source
    provider: PinnedProvider | None = None  # of an object


class Receipt(Model):
    """The upload that a fetch gave."""

    digest: Digest


def receipt_key(dataset_uid: str, ticket: str) -> str:
    return f"sources/{dataset_uid}_{ticket}.json"


def read_secrets(provider: PinnedProvider | None, environment: Mapping[str, str], in_pod: bool) -> dict[str, str]:
    values = {}
    for role, secret in provider.spec.secrets().items() if provider else ():
        variable = secret_variable(role) if in_pod else secret.env
        values[role] = value = environment.get(variable or "", "").strip()
        if not (value and value.isascii() and value.isprintable()):
            here = f"set the variable {variable} to it" if variable else "name a variable in its `env`"
            advice = "set its secretKeyRef to a Secret's key that holds it, on one line" if in_pod else here
            raise InputError(f"Provider {provider and provider.name} has no usable {role} here; {advice}")
    return values


def secret_variable(role: str) -> str:
    return f"EVALOPS_{role.upper()}"
