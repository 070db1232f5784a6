"""The agent's server, with the OpenTelemetry SDK. The usual OTEL_* variables say where its traces go.

pip install opentelemetry-sdk opentelemetry-exporter-otlp-proto-http
PYTHONPATH=examples/refund-agent python examples/refund-agent/production/traced.py
"""

import json

import agent
import server
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from shop import Shop

provider = TracerProvider(resource=Resource.create({"service.name": "refund-agent", "service.version": agent.VERSION}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = trace.get_tracer("refund-agent", tracer_provider=provider)


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


class TracedShop(Shop):
    def call(self, tool, **arguments):
        with tracer.start_as_current_span(f"execute_tool {tool}") as span:
            span.set_attribute("gen_ai.operation.name", "execute_tool")
            span.set_attribute("gen_ai.tool.name", tool)
            span.set_attribute("gen_ai.tool.call.arguments", json.dumps(arguments))
            result = super().call(tool, **arguments)
            span.set_attribute("gen_ai.tool.call.result", json.dumps(result))
            return result


def traced_answer(input, context, messages=()):
    with tracer.start_as_current_span("invoke_agent refunds") as span:
        span.set_attribute("gen_ai.operation.name", "invoke_agent")
        span.set_attribute("gen_ai.input.messages", said("user", input))
        span.set_attribute("evalops.context", json.dumps(context))  # so that a promoted case can be asked again
        answer = agent.answer(input, context, messages)
        span.set_attribute("gen_ai.output.messages", said("assistant", answer["output"]))
        return answer


if __name__ == "__main__":
    agent.Shop, server.answer = TracedShop, traced_answer
    server.main()
