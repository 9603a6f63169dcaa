"""The JSON Schema of a stack file, for editors. It accepts every spelling that validation does."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from inferform.spec.base import Spec
from inferform.spec.secret import Secret
from inferform.spec.stack import Stack
from inferform.spec.stackfile import NAMESPACE

EXTENDS = "Files of defaults, from this file's folder. Maps merge, lists and scalars replace, and null removes."
_DRAFT = "http://json-schema.org/draft-07/schema#"
_ALSO = {"string": ["number"], "integer": ["string"], "number": ["string"]}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        block, found = schema["cls"], super().model_schema(schema)
        assert issubclass(block, Spec)
        # Any field may come from an extended file.
        found.pop("required", None)
        aliases = {name: field.alias or name for name, field in block.model_fields.items()}
        if snake := [name for name, alias in aliases.items() if name != alias]:
            # As a pattern, so that editors accept these spellings and do not offer them.
            found["patternProperties"] = {f"^({'|'.join(snake)})$": {}}
        if block is Secret:
            found["properties"]["secure"] = {"type": "string", "description": "Written by `pulumi config set`."}
        if not block.short_form:
            return found
        short = found["properties"][aliases[block.short_form[0]]]
        short = {"type": "string"} if block is Secret else {k: v for k, v in short.items() if k != "default"}
        return {"anyOf": [short, found]}


def _lenient(schema: Any) -> Any:
    """A number may be quoted, text may look like a number, and null removes what an extended file set."""
    if not isinstance(schema, dict):
        return schema
    schema = {key: value for key, value in schema.items() if key != "title" and (key, value) != ("default", None)}
    for key in schema.keys() & {"properties", "definitions"}:
        schema[key] = {name: _lenient(member) for name, member in schema[key].items()}
    for key in schema.keys() & {"items", "additionalProperties"}:
        schema[key] = _lenient(schema[key])
    if members := schema.pop("anyOf", None) or schema.pop("oneOf", None):
        members = [_lenient(member) for member in members if member != {"type": "null"}]
        schema = schema | {"anyOf": members} if len(members) > 1 else members[0] | schema
    if "enum" in schema or "const" in schema:
        schema.pop("type", None)
        schema["enum"] = [*(schema.get("enum") or [schema.pop("const")]), None]
        schema["enum"] = list(dict.fromkeys(schema["enum"]))
    elif isinstance(kind := schema.get("type"), str):
        schema["type"] = [kind, *_ALSO.get(kind, []), "null"]
        if kind in ("integer", "number"):
            schema["pattern"] = r"^[-+]?[0-9][0-9_]*(\.[0-9]*)?$"
    elif kind and "null" not in kind:
        schema["type"] = [*kind, "null"]
    return schema


def stack_schema() -> dict[str, Any]:
    stack = Stack.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_Generator)
    stack["definitions"] = stack.pop("$defs")
    stack = _lenient(stack)
    keys = {"extends": {"type": ["string", "array"], "items": {"type": "string"}, "description": EXTENDS}}
    others = [f"^(?!{NAMESPACE}:)", *(f"^{NAMESPACE}:{pattern[1:]}" for pattern in stack["patternProperties"])]
    config = {
        "type": ["object", "null"],
        "properties": {f"{NAMESPACE}:{key}": value for key, value in (keys | stack["properties"]).items()},
        "patternProperties": {pattern: {} for pattern in others},
        "additionalProperties": False,
    }
    return {
        "$schema": _DRAFT,
        "title": "A Pulumi stack file for inferform",
        "type": "object",
        "properties": {"config": config},
        "definitions": stack["definitions"],
    }


def schema_text(schema: dict[str, Any]) -> str:
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
