"""Images tagged by their content: an unchanged one is not rebuilt, and a changed one rolls its Deployment."""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

from tests.cluster.machine import ROOT, locked, say


def build_image(backend, context, name, build_args=None, dockerfile="Dockerfile"):
    """Build `context`, load the image into the cluster and return its reference."""
    build_args = build_args or {}
    with tempfile.TemporaryDirectory() as folder:
        # Working on a copy keeps the tag true to the image when a file is saved in mid-build.
        copy = Path(folder)
        _copy_context(Path(context).resolve(), dockerfile, copy)
        image = f"localhost/{name}:{_fingerprint(copy, dockerfile, build_args)}"
        with locked(f"image-{name}"):
            if not backend.has_image(image):
                say(f"Building {image}")
                backend.build(image, copy, copy / dockerfile, build_args)
                backend.load(image)
    return image


def _copy_context(context, dockerfile, copy):
    names = ["."]
    if context == ROOT:
        kept = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
        names = [".dockerignore", dockerfile, *kept]
    for name in names:
        if (context / name).is_dir():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(context / name, copy / name, ignore=ignore, dirs_exist_ok=True)
        else:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(context / name, copy / name)


def _fingerprint(context, dockerfile, build_args):
    files = {
        str(file.relative_to(context)): (file.stat().st_mode, hashlib.sha256(file.read_bytes()).hexdigest())
        for file in context.rglob("*")
        if file.is_file()
    }
    return hashlib.sha256(json.dumps([files, dockerfile, build_args], sort_keys=True).encode()).hexdigest()[:16]
