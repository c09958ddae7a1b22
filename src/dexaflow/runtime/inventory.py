"""What this environment has installed, and whether a Connection works in it."""

import inspect
import json
import os
import re
from collections import defaultdict
from typing import Any

from airflow.providers_manager import ProvidersManager
from airflow.sdk import Connection as SdkConnection
from airflow.sdk.exceptions import AirflowTaskTimeout
from airflow.sdk.execution_time.timeout import TimeoutPosix
from msgspec import structs

from dexaflow.model.data import Connection
from dexaflow.model.inventory import (
    CONNECTION_TEST_SECONDS,
    ConnectionForm,
    FieldBehavior,
    Inquiry,
    ListDefaultConnections,
    ListPlugins,
    ListProviders,
    Plugin,
    Plugins,
    Provider,
    Providers,
    TryConnection,
    Verdict,
)
from dexaflow.model.masking import MASK
from dexaflow.runtime import sdk_patches

_STANDARD_FIELDS = ("description", "schema", "host", "port", "login", "password")


def look_up(inquiry: Inquiry) -> object:
    match inquiry:
        case ListProviders():
            return _providers()
        case ListPlugins():
            errors = sdk_patches.load_plugins()
            return Plugins(tuple(map(_plugin, sdk_patches.plugins())), tuple(errors.items()))
        case ListDefaultConnections():
            return _default_connections()
        case TryConnection(connection):
            return _try(connection)


def _providers() -> Providers:
    installed = ProvidersManager()
    extras: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    secret_fields: set[str] = set()
    # Its public twin imports every hook, and needs Flask.
    for long_name, widget in installed._connection_form_widgets_from_metadata.items():
        if isinstance(widget.field, dict):
            extras[long_name.split("__")[1]][widget.field_name] = widget.field
        if widget.is_sensitive:
            secret_fields |= {widget.field_name, long_name}
    forms = (
        ConnectionForm(
            connection_type=hook.connection_type,
            hook_name=hook.hook_name,
            hook_class_name=hook.hook_class_name,
            standard_fields=_standard_fields(hook.field_behaviour),
            extra_fields=extras.get(hook.connection_type),
        )
        for hook in installed.iter_connection_type_hook_ui_metadata()
    )
    packages = map(_provider, installed.providers.values())
    return Providers(tuple(packages), tuple(forms), frozenset(secret_fields))


def _provider(provider: Any) -> Provider:
    about = provider.data
    without_markup = re.sub("[`_<>]", "", about["description"].strip(" \n."))
    return Provider(
        about["package-name"], provider.version, without_markup, about.get("documentation-url")
    )


def _standard_fields(behaviour: Any) -> dict[str, FieldBehavior | None] | None:
    if not behaviour:
        return None
    fields = {}
    for name in _STANDARD_FIELDS:
        field = FieldBehavior(
            hidden=name in behaviour.get("hidden_fields", ()),
            title=behaviour.get("relabeling", {}).get(name),
            placeholder=behaviour.get("placeholders", {}).get(name),
        )
        is_special = any(structs.astuple(field))
        fields["url_schema" if name == "schema" else name] = field if is_special else None
    return fields


def _plugin(plugin: Any) -> Plugin:
    return Plugin(
        name=plugin.name,
        source=str(plugin.source),
        macros=tuple(map(_name, plugin.macros)),
        listeners=tuple(map(_name, plugin.listeners)),
        timetables=tuple(map(_name, plugin.timetables)),
        operator_extra_links=_instances(plugin.operator_extra_links),
        global_operator_extra_links=_instances(plugin.global_operator_extra_links),
        external_views=tuple({"destination": "nav"} | v for v in _links(plugin.external_views)),
        appbuilder_menu_items=_links(plugin.appbuilder_menu_items),
    )


def _name(thing: Any) -> str:
    if inspect.ismodule(thing):
        return thing.__name__
    named = thing if hasattr(thing, "__qualname__") else type(thing)
    return f"{named.__module__}.{named.__qualname__}"


def _instances(things: list[Any]) -> tuple[str, ...]:
    return tuple(f"<{_name(thing)} object>" for thing in things)


def _links(links: list[Any]) -> tuple[dict[str, Any], ...]:
    """One without a name or an address would break the UI's navigation."""
    whole = (link for link in links if isinstance(link, dict) and {"name", "href"} <= link.keys())
    return tuple(json.loads(json.dumps(link, default=str)) for link in whole)


def _default_connections() -> list[Connection]:
    from airflow.utils.db import get_default_connections

    return [
        Connection(**{name: getattr(each, name) for name in Connection.__struct_fields__})
        for each in get_default_connections()
    ]


def _try(connection: Connection) -> Verdict:
    candidate = SdkConnection(**structs.asdict(connection))
    # A hook may look it up again by its id, and must not find the stored one.
    os.environ[f"AIRFLOW_CONN_{connection.conn_id.upper()}"] = candidate.as_json()
    late = f"No answer in {CONNECTION_TEST_SECONDS} s"
    try:
        with TimeoutPosix(seconds=CONNECTION_TEST_SECONDS, error_message=late):
            works, message = candidate.test_connection()
    except (Exception, AirflowTaskTimeout) as error:
        works, message = False, error
    words = str(message).replace(connection.password, MASK) if connection.password else message
    return Verdict(bool(works), str(words))
