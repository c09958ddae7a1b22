"""Variables and Connections in the files of Airflow's `import` and `export`: JSON, YAML, .env."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from dexaflow.model.connection_uri import connection_from_uri, connection_to_uri
from dexaflow.model.data import Connection, Variable
from dexaflow.model.errors import UserError
from dexaflow.workspace.problems import InvalidFilesError, Problem, quoted, read_text, suggestion
from dexaflow.workspace.yaml_nodes import parse_yaml

R = TypeVar("R")

_MOST_JSON_BYTES = 12 << 20
_FIELDS = tuple(name for name in Connection.__struct_fields__ if name != "conn_id")
_KEYS = (*_FIELDS, "conn_id", "uri", "extra_dejson", "team_name")


def variable_from(key: str, value: Any, description: Any = None) -> Variable:
    if not key.strip() or len(key) > 250:
        raise UserError("a key must have 1 to 250 characters, not all blank.")
    text = value if isinstance(value, str) else json.dumps(value, indent=2, default=str)
    return _storable(Variable(key=key, value=text, description=_text("description", description)))


def connection_from(conn_id: str, given: Any) -> Connection:
    """From a URI, an object, or the JSON of one."""
    if not re.fullmatch(r"[\w.-]{1,200}", conn_id):
        raise UserError("an id has at most 200 letters, digits, dots, dashes and underscores.")
    if isinstance(given, list) and len(given) == 1:
        given = given[0]
    if isinstance(given, str):
        given = _from_line(given)
    if not isinstance(given, dict):
        raise UserError("it must be one URI, or one object.")
    if unknown := [str(key) for key in given if key not in _KEYS]:
        raise UserError(f"unknown key {quoted(unknown[0])}. {suggestion(unknown[0], _KEYS)}")
    if given.get("conn_id", conn_id) != conn_id:
        raise UserError("its conn_id differs from the name that it is under.")
    fields = {name: _text(name, given.get(name)) for name in _FIELDS if name != "extra"}
    fields["extra"] = _extra(given)
    changes: dict[str, Any] = {name: it for name, it in fields.items() if it is not None}
    if "port" in changes:
        changes["port"] = _port(changes["port"])
    if uri := _text("uri", given.get("uri")):
        return _storable(msgspec.structs.replace(connection_from_uri(conn_id, uri), **changes))
    if not changes.get("conn_type"):
        raise UserError("it needs a conn_type or a uri.")
    return _storable(Connection(conn_id=conn_id, **changes))


def read_variables(file: Path) -> list[Variable]:
    def build(key: str, given: Any) -> Variable:
        if isinstance(given, dict) and "value" in given:
            return variable_from(key, given["value"], given.get("description"))
        return variable_from(key, given)

    return _read(file, build)


def read_connections(file: Path) -> list[Connection]:
    return _read(file, connection_from)


def variables_text(variables: Iterable[Variable], suffix: str) -> str:
    if suffix == ".env":
        return _env_text({variable.key: variable.value or "" for variable in variables})
    entries = {}
    for variable in variables:
        value = _decoded(variable.value)
        is_wrapped = variable.description or (isinstance(value, dict) and "value" in value)
        wrapped = {"value": value, "description": variable.description}
        entries[variable.key] = wrapped if is_wrapped else value
    return _mapping_text(entries, suffix)


def connections_text(connections: Iterable[Connection], suffix: str) -> str:
    if suffix == ".env":
        return _env_text({each.conn_id: connection_to_uri(each) for each in connections})
    entries = {it.conn_id: {name: getattr(it, name) for name in _FIELDS} for it in connections}
    return _mapping_text(entries, suffix)


def format_of(file: Path) -> str:
    suffix = "." + file.name.rpartition(".")[2].lower().replace("yml", "yaml")
    if suffix not in _READERS:
        raise InvalidFilesError(Problem(file, None, "its name must end in .json, .yaml or .env."))
    return suffix


def _read(file: Path, build: Callable[[str, Any], R]) -> list[R]:
    """All or nothing. No message shows a value, which may be a secret."""
    entries = _READERS[format_of(file)](file)
    if not isinstance(entries, dict):
        raise InvalidFilesError(
            Problem(file, None, "it must hold an object, from names to values.")
        )
    records, problems = [], []
    for name, given in entries.items():
        try:
            records.append(build(str(name), given))
        except UserError as error:
            problems.append(Problem(file, None, f"{quoted(str(name))}: {error}"))
    if problems:
        raise InvalidFilesError(*problems)
    return records


def _read_json(file: Path) -> Any:
    try:
        if file.stat().st_size > _MOST_JSON_BYTES:
            raise InvalidFilesError(Problem(file, None, "it is over the limit of 12 MiB."))
        return json.loads(file.read_bytes())
    except json.JSONDecodeError as error:
        problem = Problem(file, error.lineno, f"this is not JSON: {error.msg}.")
    except UnicodeError:
        problem = Problem(file, None, "this is not UTF-8. Save the file as UTF-8.")
    except (ValueError, RecursionError):
        problem = Problem(file, None, "a value is too long, or nested too deep.")
    except OSError as error:
        problem = Problem(file, None, f"cannot be read: {error.strerror}.")
    raise InvalidFilesError(problem)


class _Literal(yaml.SafeLoader):
    """Keeps as text what YAML would change: 0123 is not 83, 1.10 not 1.1, and NO not false."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        if isinstance(node, yaml.ScalarNode) and value is not None:
            return value if json.dumps(value, default=str) == node.value else node.value
        return value


def _read_yaml(file: Path) -> Any:
    node = parse_yaml(file)
    try:
        entries = node and _Literal("").construct_document(node)
        return json.loads(json.dumps(entries, default=str))
    except (yaml.YAMLError, ValueError, TypeError):
        problem = Problem(file, None, "it holds a tag, a date or a key that is not plain data.")
        raise InvalidFilesError(problem) from None


def _read_env(file: Path) -> dict[str, str]:
    """As Airflow reads it: a value is all that follows the first `=`, quotes and all."""
    entries: dict[str, str] = {}
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, equals, value = line.partition("=")
        if not (equals and (name := name.strip().removeprefix("export ").strip())):
            raise InvalidFilesError(Problem(file, number, "this is not NAME=value."))
        if prefix := re.match("AIRFLOW_(VAR|CONN)_", name):
            message = (
                f"no task would find {quoted(name)} by that name. Write the name as Dags ask for "
                f"it, without {prefix[0]}, or keep the line in the workspace's .env."
            )
            raise InvalidFilesError(Problem(file, number, message))
        if name in entries:
            raise InvalidFilesError(Problem(file, number, f"{quoted(name)} is given twice."))
        entries[name] = value
    return entries


_READERS: dict[str, Callable[[Path], Any]] = {
    ".json": _read_json,
    ".yaml": _read_yaml,
    ".env": _read_env,
}


def _mapping_text(entries: dict[str, Any], suffix: str) -> str:
    if suffix == ".yaml":
        return yaml.safe_dump(entries, allow_unicode=True, sort_keys=False)
    return json.dumps(entries, indent=2, ensure_ascii=False) + "\n"


def _env_text(entries: dict[str, str]) -> str:
    for name, value in entries.items():
        if re.search(r"^[\s#]|[=\r\n]|\s$", name) or re.search("[\r\n]", value):
            raise UserError(f"{quoted(name)} does not fit on a line of a .env file. Use .json.")
    return "".join(f"{name}={value}\n" for name, value in entries.items())


def _from_line(line: str) -> dict[str, Any]:
    """Quotes around it and a comment after it can be part of neither a URI nor JSON."""
    if found := re.fullmatch(r"""(["']?)(\{.*\}|\S+?)\1(\s+#.*)?""", line := line.strip(), re.S):
        line = found[2]
    return _object("it", line) if line.startswith("{") else {"uri": line}


def _decoded(text: str | None) -> Any:
    """As JSON, if nothing but its spacing would be lost."""
    try:
        value = json.loads(text or "", parse_constant=str)
    except (ValueError, RecursionError):
        return text
    is_same = "".join(json.dumps(value).split()) == "".join((text or "").split())
    return value if is_same and not isinstance(value, str) else text


def _text(name: str, value: Any) -> str | None:
    if isinstance(value, dict | list):
        raise UserError(f"its {name} must be text.")
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _port(text: str) -> int | None:
    if not re.fullmatch(r"\s*[0-9]{0,5}\s*", text):
        raise UserError(f"its port must be a number, and is {quoted(text)}.")
    return int(text) if text.strip() else None


def _extra(given: dict[str, Any]) -> str | None:
    if "extra" in given and "extra_dejson" in given:
        raise UserError("give extra or extra_dejson, and not both.")
    if not (extra := given.get("extra", given.get("extra_dejson"))):
        return None
    text = extra if isinstance(extra, str) else json.dumps(extra)
    _object("its extra", text)
    return text


def _object(subject: str, text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError):
        raise UserError(f'{subject} must be a JSON object, such as {{"key": "value"}}.') from None


def _storable(record: R) -> R:
    try:
        msgspec.json.encode(record)
    except UnicodeError:
        raise UserError("it holds bytes that are not UTF-8 text.") from None
    return record
