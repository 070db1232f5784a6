"""Runs of a target that is really called."""

from tests.project import evaluation

HELLO = [{"id": "a", "input": "hello", "expected": "hello"}]


def model(**spec):
    return {"model": {"provider": "llm", "name": "small", **spec}}


def service(**spec):
    return {"service": {"provider": "llm", **spec}}


def echoes(count):
    return [{"id": f"c{n}", "input": f"say {n}", "expected": f"say {n}"} for n in range(count)]


def run_on(project, provider, target=None, rows=HELLO, *options, **run):
    return project.run([provider, *evaluation(rows, target=target or model(), **run)], *options)


def only(project, name="candidate"):
    (result,) = project.results(name)
    return result


def by_id(project):
    return {result["caseId"]: result for result in project.results()}


def ending(ran):
    """The reason and message of the run's Ready condition."""
    ready = next(condition for condition in ran.status["conditions"] if condition["type"] == "Ready")
    return f"{ready['reason']}: {ready['message']}"


def stored(project):
    """All that the store holds, decompressed."""
    import zstandard

    content = b""
    for file in (project.folder / ".evalops").rglob("*"):
        if file.is_file():
            raw = file.read_bytes()
            packed = raw.startswith(zstandard.FRAME_HEADER)
            content += (
                zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True).read() if packed else raw
            )
    return content.decode(errors="replace")
