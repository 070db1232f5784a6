"""Every custom resource, by its kind."""

from evalops.api.approval import Approval
from evalops.api.base import Resource
from evalops.api.dataset import Dataset
from evalops.api.evaluator import Evaluator
from evalops.api.gate import Gate
from evalops.api.gate_result import GateResult
from evalops.api.policy import EvalPolicy
from evalops.api.promotion import PromotionList
from evalops.api.provider import Provider
from evalops.api.review import Review
from evalops.api.run import EvalRun
from evalops.api.task import EvalTask

KINDS: dict[str, type[Resource]] = {
    kind.__name__: kind
    for kind in (
        *(Provider, EvalPolicy, Dataset, Evaluator, Gate, EvalRun, EvalTask),
        *(GateResult, Approval, Review, PromotionList),
    )
}
