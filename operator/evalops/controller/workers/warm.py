"""The fork server imports this once, so that each worker starts with its modules loaded and its models built."""

import importlib
import os

from evalops.api.base import Model
from evalops.api.kinds import KINDS
from evalops.api.plan import Conclusion, Ending, Inputs, Plan
from evalops.controller.settings import Settings
from evalops.controller.workers import chores, confined

__all__ = ["chores", "confined"]

_MODELS: list[type[Model]] = [*KINDS.values(), Plan, Inputs, Ending, Conclusion]
for model in _MODELS:
    model.model_rebuild()
if "EVALOPS_SETTINGS" in os.environ and Settings.read().store.startswith("s3://"):
    importlib.import_module("evalops.store.s3")
