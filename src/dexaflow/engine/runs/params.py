"""Checking values against the JSON Schema of a `Param`."""

import reprlib
from collections.abc import Mapping
from typing import Any

from msgspec import msgpack

from dexaflow.model.cpu_limit import cpu_limit
from dexaflow.model.errors import UserError
from dexaflow.model.protocol import UNENCODABLE
from dexaflow.model.spec import DagSpec

LARGEST_CONF = 16 << 20
_LONGEST_MESSAGE = 300


def check_conf(spec: DagSpec, conf: Mapping[str, Any]) -> None:
    _check_size(conf)
    for name, param in spec.params.items():
        if name not in conf and not param.has_value:
            raise UserError(
                f"Param {name!r} of Dag {spec.dag_id!r} has no default. "
                "Give it a value in the run's conf."
            )
        check_value(name, conf.get(name, param.value), param.schema)


def _check_size(conf: Mapping[str, Any]) -> None:
    """Each task of the run is sent all of it."""
    try:
        size = len(msgpack.encode(conf))
    except UNENCODABLE as error:
        raise UserError(
            f"The run's conf must be JSON, with integers of at most 64 bits: {error}"
        ) from None
    if size > LARGEST_CONF:
        raise UserError(
            f"The run's conf has {size:,} bytes, and the limit is {LARGEST_CONF:,}. "
            "Pass a path or a URL in its place."
        )


def check_value(name: str, value: Any, schema: Mapping[str, Any]) -> None:
    if not schema:
        return
    # Imported here because it takes a tenth of a second, and most Dags have no schemas.
    from jsonschema import FormatChecker, SchemaError, ValidationError, validate
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        with cpu_limit(f"Checking param {name!r}", "Simplify its schema or pattern, or its value."):
            # An empty registry, since by default a `$ref` to a URL would be fetched.
            validate(value, schema, format_checker=FormatChecker(), registry=Registry())
    except ValidationError as error:
        where = f" at {error.json_path}" if error.path else ""
        raise UserError(
            f"Param {name!r} cannot be {reprlib.repr(value)}: "
            f"{error.message[-_LONGEST_MESSAGE:]}{where}."
        ) from None
    except (SchemaError, Unresolvable, RecursionError) as error:
        problem = error.message if isinstance(error, SchemaError) else error
        raise UserError(f"The schema of param {name!r} is not valid: {problem}.") from None
