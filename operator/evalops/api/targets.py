"""What a run evaluates."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from evalops.api.base import Model, Validation, exactly_one
from evalops.api.execution import Resources
from evalops.api.fields import PATTERN_ADVICE, TARGET_NAMES, Image, Name, TargetTemplate, compiles
from evalops.api.provider import KeyRef
from evalops.expressions.paths import compile_path
from evalops.expressions.templates import compile_tree

TargetKind = Literal["model", "service", "container", "python", "recorded"]

TOOL_NAMES = TARGET_NAMES | {"arguments"}
REPLY_NAMES = frozenset({"reply"})

FUNCTION_PATTERN = r"^([^:]+\.py|[A-Za-z_][A-Za-z0-9_.]*):[A-Za-z_][A-Za-z0-9_.]*$"
TOOL_PATTERN = r"^[-A-Za-z0-9_.]+$"
VARIABLE_PATTERN = r"^[A-Za-z_][-A-Za-z0-9_.]*$"
READY_PATTERN = r"^/\S*$"
PATTERN_ADVICE[FUNCTION_PATTERN] = "a file or module and a function, such as agent.py:answer or package.module:answer"
PATTERN_ADVICE[TOOL_PATTERN] = "a name of letters, digits, underscores and dashes"
PATTERN_ADVICE[VARIABLE_PATTERN] = "the name of an environment variable"
PATTERN_ADVICE[READY_PATTERN] = "a path that starts with a slash"

ReplyTree = Annotated[Any, compiles(compile_tree, REPLY_NAMES)]


class Tool(Model):
    name: str = Field(pattern=TOOL_PATTERN, max_length=128, description="What the model calls it by.")
    description: str | None = Field(None, max_length=16384, description="Tells the model what it does.")
    parameters: dict[str, Any] | None = Field(None, description="The JSON Schema of its arguments.")
    result: Annotated[Any, compiles(compile_tree, TOOL_NAMES)] = Field(
        description="What it answers: a value with templates at its leaves, which also see `arguments`."
    )

    # The API server drops a null, and so does a stored plan, which could then not be read back.
    @field_validator("result")
    @classmethod
    def _is_not_null(cls, result: Any) -> Any:
        if result is None:
            raise ValueError("a tool must answer something; write a value, such as ok")
        return result


class ModelTarget(Model):
    provider: Name = Field(description="The Provider that serves the model.")
    name: str = Field(min_length=1, max_length=256, description="The model's name at the Provider.")
    system: TargetTemplate | None = Field(None, description="A template of the system message.")
    prompt: TargetTemplate | None = Field(None, description="A template of the user message. By default, the input.")
    parameters: dict[str, Any] = Field({}, description="Sent as they are, such as temperature. Nothing else is added.")
    tools: list[Tool] = Field([], max_length=128, description="Tools that the model may call.")
    max_turns: int = Field(10, ge=1, le=200, description="With tools, the most calls to the model for one input.")

    @field_validator("parameters")
    @classmethod
    def _leave_ours(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(parameters.keys() & {"model", "messages", "stream"}):
            raise ValueError(f"remove {', '.join(taken)}: evalops sets that itself")
        return parameters

    @model_validator(mode="after")
    def _tools_once(self) -> Self:
        if self.tools and "tools" in self.parameters:
            raise ValueError("remove parameters.tools, or tools: only one list can be sent")
        if len({tool.name for tool in self.tools}) < len(self.tools):
            raise ValueError("give each of the tools a name of its own")
        return self


class ReplyFields(Model):
    output: ReplyTree = Field(None, description="The answer. By default `output`, or a chat reply's text.")
    trace: ReplyTree = Field(None, description="The trace, or chat messages. By default `trace`, if there is one.")
    usage: ReplyTree = Field(None, description="Token counts and cost. By default `usage`, if there is one.")


class Request(Model):
    """How an HTTP agent is asked, and how its reply is read."""

    path: Annotated[str, compiles(compile_path, TARGET_NAMES)] = Field(
        "", max_length=2048, description="A template of what follows the base URL. What it inserts is escaped."
    )
    body: Annotated[Any, compiles(compile_tree, TARGET_NAMES)] = Field(
        None, description="The JSON to post, with templates at its leaves. By default, `input` and `context`."
    )
    fields: ReplyFields = Field(
        default_factory=ReplyFields, description="Where the reply keeps each part, as templates over `reply`."
    )
    stream: bool = Field(False, description="Whether the reply is server-sent events, which are joined.")


class ServiceTarget(Request):
    provider: Name = Field(description="The Provider that has the service's URL and credential.")


class VariableSource(Model):
    secret_key_ref: KeyRef = Field(description="A Secret that the namespace's EvalPolicy allows.")


class Variable(Model):
    name: str = Field(pattern=VARIABLE_PATTERN, max_length=253, description="The variable's name.")
    value: str = Field("", max_length=32768, description="Its value.")
    value_from: VariableSource | None = Field(None, description="A secret value. A laptop uses its own variable.")

    validations = (Validation("!has(self.valueFrom) || self.value == ''", "set value or valueFrom, not both"),)


class Sidecar(Model):
    """The candidate's own code, which runs beside each shard."""

    env: list[Variable] = Field([], max_length=128, description="Environment variables for it.")
    resources: Resources = Field(default_factory=Resources, description="Its container's requests and limits.")
    providers: list[Name] = Field(
        [], max_length=16, description="Providers with allowContainers that it may call, with their credentials."
    )


class ContainerTarget(Sidecar, Request):
    image: Image = Field(description="The candidate image, which serves HTTP.")
    command: list[Annotated[str, Field(max_length=32768)]] = Field(
        [], max_length=64, description="Replaces the image's entry point and its arguments."
    )
    port: int = Field(8080, ge=1, le=65535, description="The port that it listens on.")
    ready_path: str | None = Field(
        None,
        pattern=READY_PATTERN,
        max_length=2048,
        description="Answers a GET with 2xx once it is ready. By default, it is ready when its port is open.",
    )


class PythonTarget(Sidecar):
    function: str = Field(
        pattern=FUNCTION_PATTERN,
        max_length=512,
        description="A function of (input, context): agent.py:answer or package.module:answer.",
    )
    image: Image | None = Field(None, description="An image with Python and the function. A cluster needs it.")


class RecordedTarget(Model):
    run: Name | None = Field(None, description="Scores this earlier run's answers again, instead of the cases' own.")


class Target(Model):
    model: ModelTarget | None = Field(None, description="A chat model.")
    service: ServiceTarget | None = Field(None, description="An agent that is reached over HTTP.")
    container: ContainerTarget | None = Field(None, description="The candidate image, as a sidecar. Clusters only.")
    python: PythonTarget | None = Field(None, description="A Python function, in a process of its own.")
    recorded: RecordedTarget | None = Field(None, description="Calls nothing: scores each case's own output and trace.")

    validations = (exactly_one(*get_args(TargetKind)),)

    @property
    def kind(self) -> str:
        return next(name for name, value in self if value is not None)

    @property
    def name(self) -> str | None:
        """The model, image, function or path that is called."""
        if self.service:
            return f"{self.service.provider}/{self.service.path.lstrip('/')}".rstrip("/")
        if self.container:
            return self.container.image
        if self.python:
            return self.python.function
        return self.model.name if self.model else None

    @property
    def sidecar(self) -> ContainerTarget | PythonTarget | None:
        return self.container or self.python

    def prompt_text(self) -> str:
        """The fixed text that every case is sent with."""
        fixed: list[Any] = []
        if self.model:
            fixed += [self.model.system, self.model.prompt, *(tool.description for tool in self.model.tools)]
        if request := self.service or self.container:
            fixed.append(request.body)
        if self.sidecar:
            fixed += [variable.value for variable in self.sidecar.env]
        return "\n".join(_texts(fixed))

    def providers(self) -> list[str]:
        """The Providers that it calls, through the runner or by itself."""
        if called := self.model or self.service:
            return [called.provider]
        return list(dict.fromkeys(self.sidecar.providers)) if self.sidecar else []

    def obstacle(self, on_cluster: bool) -> str | None:
        """Why it cannot be run there, and what to do."""
        if self.container and not on_cluster:
            return (
                "a container target runs only on a cluster; use `evalops apply`, "
                "or start the image yourself and call it as a service target"
            )
        if self.python and on_cluster and not self.python.image:
            return "a python target needs an image on a cluster; set target.python.image to one that has the function"
        return None


def _texts(tree: Any) -> list[str]:
    if isinstance(tree, dict | list):
        return [text for item in (tree.values() if isinstance(tree, dict) else tree) for text in _texts(item)]
    return [tree] if isinstance(tree, str) and tree else []
