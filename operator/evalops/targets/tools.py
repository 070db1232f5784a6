"""A model's tools, which answer from templates."""

from typing import Any

import jsonschema_rs

from evalops.api.records import ToolCall
from evalops.api.targets import TOOL_NAMES, Tool
from evalops.errors import MeasurementError
from evalops.expressions.templates import compile_tree
from evalops.targets.conversation import Question
from evalops.text import shorten


def _nothing_remote(uri: str) -> Any:
    raise ValueError(f"{uri} is not fetched; put it under $defs")


def _schema_of(tool: Tool) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(tool.parameters or {}, retriever=_nothing_remote)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0]
        raise MeasurementError(f"the parameters of the tool {tool.name} are not a JSON Schema: {cause}") from None


class Toolbox:
    def __init__(self, tools: list[Tool]) -> None:
        self._tools = {tool.name: (_schema_of(tool), compile_tree(tool.result, TOOL_NAMES)) for tool in tools}

    def result_of(self, call: ToolCall, question: Question) -> Any:
        """The model is told of its own mistakes, as a real tool would. A failing template is an error."""
        if call.name not in self._tools:
            return {"error": f"there is no tool named {call.name}; use one of {', '.join(self._tools)}"}
        schema, render = self._tools[call.name]
        arguments = {} if call.arguments in (None, "") else call.arguments
        if not isinstance(arguments, dict):
            return {"error": "the arguments are not a valid JSON object"}
        if fault := next(schema.iter_errors(arguments), None):
            return {"error": f"the arguments do not fit the schema: {shorten(fault.message)}"}
        try:
            return render({**question, "arguments": arguments})
        except MeasurementError as error:
            raise MeasurementError(f"the tool {call.name}: {error}") from None
