"""Questions about what an environment has installed, which only Airflow can answer."""

from typing import Any

from msgspec import Struct

from dexaflow.model.data import Connection

CONNECTION_TEST_SECONDS = 25


class _Inquiry(Struct, frozen=True, tag=True, kw_only=True):
    file: str = ""
    """None is imported."""


class ListProviders(_Inquiry, frozen=True):
    """Gives `Providers`."""


class ListPlugins(_Inquiry, frozen=True):
    """Gives `Plugins`."""


class ListDefaultConnections(_Inquiry, frozen=True):
    """Gives a list of `Connection`."""


class TryConnection(_Inquiry, frozen=True):
    """Gives a `Verdict`."""

    connection: Connection


Inquiry = ListProviders | ListPlugins | ListDefaultConnections | TryConnection


class Provider(Struct, frozen=True):
    package_name: str
    version: str
    description: str
    documentation_url: str | None


class FieldBehavior(Struct, frozen=True):
    hidden: bool
    title: str | None
    placeholder: str | None


class ConnectionForm(Struct, frozen=True, kw_only=True):
    """As the UI takes it."""

    connection_type: str
    hook_name: str
    hook_class_name: str | None = None
    default_conn_name: str | None = None
    standard_fields: dict[str, FieldBehavior | None] | None = None
    extra_fields: dict[str, Any] | None = None


class Providers(Struct, frozen=True):
    packages: tuple[Provider, ...] = ()
    forms: tuple[ConnectionForm, ...] = ()
    secret_fields: frozenset[str] = frozenset()
    """The keys of a Connection's extra that some form treats as a password."""


class Plugin(Struct, frozen=True, kw_only=True):
    """What it adds to Dags, and its links. What it adds to Airflow's web server has no place."""

    name: str
    source: str
    macros: tuple[str, ...] = ()
    listeners: tuple[str, ...] = ()
    timetables: tuple[str, ...] = ()
    operator_extra_links: tuple[str, ...] = ()
    global_operator_extra_links: tuple[str, ...] = ()
    external_views: tuple[dict[str, Any], ...] = ()
    appbuilder_menu_items: tuple[dict[str, Any], ...] = ()


class Plugins(Struct, frozen=True):
    loaded: tuple[Plugin, ...] = ()
    errors: tuple[tuple[str, str], ...] = ()
    """The source of each that did not load, and why."""


class Verdict(Struct, frozen=True):
    status: bool
    message: str
