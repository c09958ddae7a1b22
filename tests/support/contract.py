"""Airflow's two OpenAPI files, and the check that an answer keeps to them."""

import re
from functools import cache
from importlib.metadata import distribution
from typing import NamedTuple

import jsonschema
import yaml

_FOLDER = distribution("apache-airflow-core").locate_file("airflow/api_fastapi/core_api/openapi")
FILES = (_FOLDER / "_private_ui.yaml", _FOLDER / "v2-rest-api-generated.yaml")


class Promise(NamedTuple):
    method: str
    path: str
    operation: dict

    @property
    def shape(self):
        return self.method, shape_of(self.path)

    @property
    def query_names(self):
        parameters = self.operation.get("parameters", ())
        return [each["name"] for each in parameters if each["in"] == "query"]


def shape_of(path):
    return re.sub(r"{.*?}", "{}", path)


@cache
def _documents():
    return [yaml.load(file.read_text(), yaml.CSafeLoader) for file in FILES]


@cache
def promises():
    return [
        Promise(method.upper(), path, operation)
        for document in _documents()
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]


@cache
def schemas():
    """Stricter than the files: a key that they do not name is a fault too."""
    found = {}
    for document in _documents():
        for name, schema in document["components"]["schemas"].items():
            found[name] = (
                {"additionalProperties": False} if "properties" in schema else {}
            ) | schema
    return found


def check(value, schema):
    if isinstance(schema, str):
        schema = {"$ref": f"#/components/schemas/{schema}"}
    document = schema | {"components": {"schemas": schemas()}}
    validator = jsonschema.Draft202012Validator(document, format_checker=jsonschema.FormatChecker())
    validator.validate(value)


def check_response(response):
    promise = _promise_for(response.request.method, response.request.url.raw_path.decode())
    is_json = response.headers.get("content-type", "").startswith("application/json")
    is_promised = promise and str(response.status_code) in promise.operation["responses"]
    if response.is_error and is_json and not is_promised:
        is_list = response.status_code == 422 and isinstance(response.json()["detail"], list)
        check(response.json(), "HTTPValidationError" if is_list else "HTTPExceptionResponse")
    elif promise and is_json:
        answer = promise.operation["responses"][str(response.status_code)]
        check(response.json(), answer["content"]["application/json"]["schema"])


def _promise_for(method, url):
    path = url.partition("?")[0]
    matching = [
        promise
        for promise in promises()
        if promise.method == method and re.fullmatch(_pattern(promise.path), path)
    ]
    return min(matching, key=lambda promise: promise.path.count("{"), default=None)


@cache
def _pattern(path):
    return shape_of(path.replace("{map_index}", r"-?\d+")).replace("{}", "[^/]+")
