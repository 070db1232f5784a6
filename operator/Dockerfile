# The controller and the gateway. From the repository's root: docker build -f operator/Dockerfile .
ARG BASE=python:3.11-slim

# A stage of its own, so that only a change to the dependencies rebuilds their layer.
FROM ${BASE} AS requirements
COPY pyproject.toml /
RUN python -c 'import tomllib; \
print(*tomllib.load(open("/pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' > /requirements.txt

FROM ${BASE}
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
COPY --from=requirements /requirements.txt /opt/evalops/
COPY constraints.txt /opt/evalops/
# The root is read-only at run time, and Python's images ship their standard library without bytecode.
RUN python -m venv /opt/venv \
 && /opt/venv/bin/pip install -q --no-cache-dir -r /opt/evalops/requirements.txt -c /opt/evalops/constraints.txt \
 && echo /opt/evalops/src > "$(echo /opt/venv/lib/python3*/site-packages)/evalops.pth" \
 && python -m compileall -q -j 0 -x '/(tests?|site-packages)/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')"
COPY operator/evalops /opt/evalops/src/evalops
RUN python -m compileall -q --invalidation-mode unchecked-hash /opt/evalops/src && chmod -R a+rX /opt/evalops
USER 65532:65532
ENTRYPOINT ["python", "-m", "evalops.controller"]
