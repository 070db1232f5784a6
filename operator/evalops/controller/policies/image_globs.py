"""Matches images against an EvalPolicy's globs, by what a node would pull. No I/O."""

import re

import re2

_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re2.compile(
    rf"(?:[a-z0-9][-a-z0-9.]*(?::\d+)?/)?{_PART}(?:/{_PART})*(?::\w[-\w.]*)?(?:@sha256:[0-9a-f]{{64}})?"
)


def _split(image: str) -> tuple[str, str]:
    """The repository in full, and `:tag` or `@digest`. A node ignores a tag that has a digest beside it."""
    name, at, digest = image.partition("@")
    folder, slash, last = name.rpartition("/")
    last, colon, tag = last.partition(":")
    repository, host = folder + slash + last, folder.partition("/")[0]
    if host != "localhost" and not set(host) & set(".:*"):
        repository = f"docker.io/{repository}"
    if repository.startswith("docker.io/") and repository.count("/") == 1 and last != "**":
        repository = f"docker.io/library/{last}"
    return repository, at + digest or colon + tag


def _fits(glob: str, text: str) -> bool:
    wild = {"**": ".*", "*": "[^/]*"}
    return bool(re2.fullmatch("".join(wild.get(part) or re2.escape(part) for part in re.split(r"(\*\*?)", glob)), text))


def is_allowed(image: str, globs: list[str]) -> bool:
    if not _REFERENCE.fullmatch(image):
        return False
    repository, version = _split(image)
    for glob in globs:
        repositories, versions = ("**", "") if glob in ("*", "**") else _split(glob)
        if _fits(repositories, repository) and (versions in ("", ":*") or _fits(versions, version or ":latest")):
            return True
    return False
