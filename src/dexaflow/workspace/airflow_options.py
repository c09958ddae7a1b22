"""Which of Airflow's options count here, and what Airflow's own defaults are."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import yaml
from msgspec import Struct

from dexaflow.model.settings import Settings


class Option(Struct, frozen=True, order=True):
    section: str
    key: str

    @property
    def variable(self) -> str:
        return f"AIRFLOW__{self.section.replace('.', '_')}__{self.key}".upper()

    @property
    def plain(self) -> "Option":
        """The option that a `_cmd` or `_secret` form gives the value of."""
        return Option(self.section, re.sub(r"_(cmd|secret)$", "", self.key))

    def __str__(self) -> str:
        return f"[{self.section}] {self.key}"


_FIELDS_OUTSIDE_CORE = {
    "scheduler": {
        "allowed_run_id_pattern",
        "batch_asset_events",
        "catchup_by_default",
        "create_cron_data_intervals",
        "create_delta_data_intervals",
        "use_job_schedule",
    },
    "dag_processor": {"min_file_process_interval"},
    "state_store": {"clear_on_success"},
    "api": {"instance_name", "maximum_page_limit", "fallback_page_limit"},
}
_SECTION_OF = {key: section for section, keys in _FIELDS_OUTSIDE_CORE.items() for key in keys}

OUR_VARIABLES = {
    name: f"DEXAFLOW_{name.upper()}"
    for name in ("max_xcom_bytes", "max_callback_seconds", "retention_days")
}

# The options that are fields of `Settings`.
CONTROL_PLANE_OPTIONS = frozenset(
    Option(_SECTION_OF.get(field, "core"), field)
    for field in Settings.__struct_fields__
    if field not in OUR_VARIABLES
)

# Sections about the parts of Airflow that we replace, with the keys that the SDK still reads.
_REPLACED_SECTIONS: dict[str, set[str]] = {
    "api": {"base_url"},
    "api_auth": set(),
    "celery": set(),
    "celery_broker_transport_options": set(),
    "celery_kubernetes_executor": set(),
    "connection_test": set(),
    "dag_processor": set(),
    "database": set(),
    "edge": set(),
    "execution_api": set(),
    "fab": set(),
    "kubernetes_executor": set(),
    "local_kubernetes_executor": set(),
    "logging": {
        "logging_level",
        "min_length_masked_secret",
        "namespace_levels",
        "secret_mask_adapter",
    },
    "profiling": set(),
    "scheduler": {"ignore_first_depends_on_past_by_default"},
    "triggerer": set(),
    "webserver": {"base_url"},
    "workers": {"secrets_backend", "secrets_backend_kwargs", "state_store_backend"},
}
_REPLACED_IN_CORE = re.compile(
    r"asset_manager_\w+|auth_manager|compress_serialized_dags|daemon_umask|dags_folder"
    r"|dag_file_processor_timeout|default_impersonation|execute_tasks_new_python_interpreter"
    r"|execution_api_server_url|executor|fernet_key|load_examples|might_contain_dag_callable"
    r"|min_serialized_dag_\w+|mp_\w+|multi_team|num_dag_runs_to_retain_rendered_fields"
    r"|plugins_folder|simple_auth_manager_\w+|sql_alchemy_\w+|team_name_cache_ttl|unit_test_mode"
)


def has_effect(option: Option) -> bool:
    """Sections that we do not know count: they are a provider's, or the user's own."""
    if option in CONTROL_PLANE_OPTIONS:
        return True
    if option.section == "core":
        return not _REPLACED_IN_CORE.fullmatch(option.plain.key)
    kept = _REPLACED_SECTIONS.get(option.section)
    # `secrets_backend_kwarg__name` sets one key of `secrets_backend_kwargs`.
    return kept is None or re.sub(r"_kwarg__.*", "_kwargs", option.plain.key) in kept


def is_as_generated(option: Option, value: str) -> bool:
    """Whether Airflow could have written this value into a fresh airflow.cfg by itself."""
    defaults = airflow_defaults()
    if option not in defaults:
        # The default of a provider's option is not known here.
        return not has_effect(option)
    default, value = _comparable(defaults[option]), _comparable(value)
    # Airflow fills in its home folder and random keys where a default says {LIKE_THIS}.
    parts = re.split(r"\{[A-Z_]+\}", default)
    return re.fullmatch(".*".join(map(re.escape, parts)), value) is not None


def _comparable(value: str) -> str:
    """Without spaces, and without the doubling that escapes `%` and braces in some places."""
    return re.sub(r"([%{}])\1+", r"\1", "".join(value.split()))


@cache
def airflow_defaults() -> dict[Option, str]:
    """Read from the installed package's description of its options, without importing it."""
    spec = find_spec("airflow")
    assert spec and spec.origin
    description = Path(spec.origin).with_name("config_templates") / "config.yml"
    return {
        Option(name, key): str(option["default"] or "")
        for name, section in yaml.load(description.read_bytes(), yaml.CSafeLoader).items()
        for key, option in section["options"].items()
    }
