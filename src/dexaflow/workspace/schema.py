"""The JSON Schemas of our YAML files, for editors."""

import json
from typing import Any

import msgspec

from dexaflow.model.overrides import Section


def json_schema(config: type[Section]) -> str:
    schema: dict[str, Any] = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema |= msgspec.json.schema(config)
    for definition in schema["$defs"].values():
        for name, field in definition.get("properties", {}).items():
            if name not in definition.get("required", ()):
                definition["properties"][name] = _nullable(field)
    return json.dumps(schema, indent=2) + "\n"


def _nullable(field: dict[str, Any]) -> dict[str, Any]:
    """A key without a value counts as absent."""
    return field if "anyOf" in field else {"anyOf": [field, {"type": "null"}]}
