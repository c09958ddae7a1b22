"""The JSON Schemas of our YAML files, for editors."""

import json
from typing import Any

import msgspec

from dexaflow.model.overrides import Section

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def json_schema(config: type[Section]) -> str:
    strict = json.dumps({"$schema": _DIALECT} | msgspec.json.schema(config))
    return json.dumps(json.loads(strict, object_hook=_as_we_read), indent=2) + "\n"


def _as_we_read(schema: dict[str, Any]) -> dict[str, Any]:
    """Text needs no quotes, and a key without a value counts as absent."""
    if schema.get("type") == "string":
        schema["type"] = ["string", "number", "boolean"]
    for name, field in schema.get("properties", {}).items():
        if name not in schema["required"] and "anyOf" not in field:
            schema["properties"][name] = {"anyOf": [field, {"type": "null"}]}
    return schema
