# docker build --build-arg VERSION=v1 -t refund-agent:v1 examples/refund-agent
ARG BASE=python:3.11-slim
FROM ${BASE}
ARG VERSION=v1
ENV AGENT_VERSION=${VERSION} HOST=0.0.0.0 PYTHONUNBUFFERED=1
WORKDIR /app
COPY agent.py server.py shop.py ./
RUN chmod -R a+rX /app
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["python", "server.py"]
