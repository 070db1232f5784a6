"""Programs that some tests need."""

import shutil

import pytest

from tests.cluster.machine import environment, in_ci


def require(name):
    if not (path := shutil.which(name, path=environment()["PATH"])):
        (pytest.fail if in_ci() else pytest.skip)(f"{name} is not installed; see CONTRIBUTING.md")
    return path
