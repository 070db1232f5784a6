"""CustomResourceDefinitions, generated from the models."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from evalops.api import GROUP, VERSION
from evalops.api.base import Column, Resource, Validation
from evalops.api.dataset import Source
from evalops.api.fields import NAME_PATTERN, PATTERN_ADVICE
from evalops.api.gate_result import GateResult

Schema = dict[str, Any]

_ANYTHING = "x-kubernetes-preserve-unknown-fields"
_RULES = "x-kubernetes-validations"
_KEPT = (
    *("description", "type", "default", "enum", "pattern", "required", "minimum", "maximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", _RULES),
)

_NAME_RULE = Validation(
    f"self.metadata.name.matches('{NAME_PATTERN}')", f"metadata.name must be {PATTERN_ADVICE[NAME_PATTERN]}"
)
_CLUSTER_ONLY: dict[type, tuple[Validation, ...]] = {
    Source: (
        Validation(
            "!has(self.file)",
            "a cluster cannot read a file on your machine: use `evalops apply`, which uploads it, "
            "or `evalops dataset push` and set source.digest",
        ),
    )
}


def _rules(validations: tuple[Validation, ...]) -> list[Schema]:
    return [{"rule": validation.rule, "message": validation.message} for validation in validations]


class _WithRules(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        if validations := schema["cls"].validations + _CLUSTER_ONLY.get(schema["cls"], ()):
            generated[_RULES] = _rules(validations)
        return generated

    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        """The API server applies an object's defaults only if the object exists."""
        if "default_factory" not in schema:
            return super().get_default_value(schema)
        made = schema["default_factory"]()  # type: ignore[call-arg]
        return made if isinstance(made, list | dict) else {}


def _structural(schema: Schema, definitions: Schema) -> Schema:
    """Pydantic's JSON Schema in the subset that Kubernetes accepts."""
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        return _structural(definitions[reference.rpartition("/")[2]] | schema, definitions)
    if options := schema.pop("anyOf", None):
        return _structural(_union([o for o in options if o.get("type") != "null"]) | schema, definitions)
    result = {key: schema[key] for key in _KEPT if schema.get(key) is not None}
    if "const" in schema:
        result["enum"] = [schema["const"]]
    for end in ("Minimum", "Maximum"):
        if f"exclusive{end}" in schema:
            result |= {end.lower(): schema[f"exclusive{end}"], f"exclusive{end}": True}
    if schema.get("properties"):
        result["properties"] = {name: _structural(field, definitions) for name, field in schema["properties"].items()}
    elif schema.get("type") == "array":
        result["items"] = _structural(schema.get("items", {}), definitions)
    elif isinstance(values := schema.get("additionalProperties") or _patterned(schema), dict):
        result["additionalProperties"] = _structural(values, definitions)
    elif values is True or "type" not in schema:  # also a quantity, since int-or-string would refuse `cpu: 0.5`
        result[_ANYTHING] = True
    return result


def _patterned(schema: Schema) -> Schema | None:
    return next(iter(schema.get("patternProperties", {}).values()), None)


def _union(options: list[Schema]) -> Schema:
    if len(options) == 1:
        return options[0]
    types = {option.get("type") for option in options}
    if types == {"integer", "number"}:
        return {"type": "number"}
    if types == {"string"} and all("enum" in option or "const" in option for option in options):
        return {"type": "string", "enum": [value for o in options for value in o.get("enum") or [o["const"]]]}
    return {}  # the operator checks what the schema cannot


def _column(column: Column) -> Schema:
    return {"name": column.name, "jsonPath": column.path, "type": column.type} | (
        {"priority": 1} if column.wide else {}
    )


def crd_of(kind: type[Resource]) -> Schema:
    generated = kind.model_json_schema(schema_generator=_WithRules)
    schema = _structural(generated, generated["$defs"])
    schema["required"] = ["spec"] if "spec" in schema["properties"] else []
    schema["properties"] |= {
        "apiVersion": {"type": "string", "description": "The group and version of this object."},
        "kind": {"type": "string", "description": "The kind of this object."},
        "metadata": {"type": "object"},
    }
    # kstatus reads an object with no status as ready, so it has one from the start, with observedGeneration -1.
    status = schema["properties"]["status"]
    status["default"] = {name: field["default"] for name, field in status["properties"].items() if "default" in field}
    if kind is not GateResult:
        schema[_RULES] = schema.get(_RULES, []) + _rules((_NAME_RULE,))
    columns = [*kind.columns, Column("Age", ".metadata.creationTimestamp", "date")]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.__name__,
                "plural": kind.plural,
                "singular": kind.__name__.lower(),
                "shortNames": list(kind.short_names),
                "categories": ["evalops"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": [
                        _column(column) for column in sorted(columns, key=lambda column: column.name == "Message")
                    ],
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }
