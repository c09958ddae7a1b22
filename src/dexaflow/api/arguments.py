"""The arguments of a read, from its URL and headers.

FastAPI knows them from the operation's signature, but works out on every request how each is read,
which takes as long as most reads do. Here that is settled once.
"""

from typing import Any

from fastapi import Request
from fastapi._compat import ModelField, field_annotation_is_sequence
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError


class _Parameter:
    def __init__(self, source: str, field: ModelField) -> None:
        self.name = field.name
        self._field = field
        self._location = (source, field.alias)
        self._is_list = field_annotation_is_sequence(field.field_info.annotation)

    def read(self, sources: dict[str, Any]) -> Any:
        source, alias = self._location
        given = sources[source]
        if alias in given:
            text = given.getlist(alias) if self._is_list else given[alias]
            value, problems = self._field.validate(text, loc=self._location)
        elif self._field.field_info.is_required():
            problems = [{"type": "missing", "loc": self._location, "msg": "Field required"}]
        else:
            return self._field.get_default()
        if problems:
            raise RequestValidationError(problems)
        return value


class Arguments:
    def __init__(self, dependant: Dependant) -> None:
        assert not dependant.body_params and not dependant.cookie_params
        self._parameters = [
            *(_Parameter("path", field) for field in dependant.path_params),
            *(_Parameter("query", field) for field in dependant.query_params),
            *(_Parameter("header", field) for field in dependant.header_params),
        ]
        self._dependencies = [
            (each.name, each.call, Arguments(each))
            for each in dependant.dependencies
            if each.name and each.call
        ]

    def of(self, request: Request) -> dict[str, Any]:
        sources = {
            "path": request.path_params,
            "query": request.query_params,
            "header": request.headers,
        }
        values = {parameter.name: parameter.read(sources) for parameter in self._parameters}
        return values | {name: make(**own.of(request)) for name, make, own in self._dependencies}
