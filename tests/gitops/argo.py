"""The recipe's Argo CD health script, run by Lua 5.1 with no library but `ipairs`, which is less than Argo CD gives."""

import shutil
import subprocess

import pytest
import yaml

from tests.project import ROOT

RECIPES = ROOT / "examples/gitops"
_CUSTOMIZATIONS = yaml.safe_load((RECIPES / "argocd/health.yaml").read_text())["data"]["resource.customizations"]
_SCRIPT = yaml.safe_load(_CUSTOMIZATIONS)["evalops.io/*"]["health.lua"]


def _literal(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{_literal(key)}]={_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(_literal, value)) + "}"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
    return "nil" if value is None else str(value).lower()


def argo_health(body):
    if shutil.which("lua5.1") is None:
        pytest.skip("lua5.1 is not installed")
    scope = f"{{obj={_literal(body)}, ipairs=ipairs}}"
    program = f"local h = setfenv(assert(loadstring({_literal(_SCRIPT)})), {scope})(); print(h.status, h.message)"
    done = subprocess.run(["lua5.1", "-"], input=program, text=True, capture_output=True, check=True)
    status, message = done.stdout.rstrip("\n").split("\t", 1)
    assert message != "nil"
    return status
