"""Every change that we make to Airflow's SDK. None alters what a task computes.

`RELIED_ON` lists the SDK's code that these patches, or our stand-ins for its entry points, depend
on. A test fails when any of that code changes.
"""

from dexaflow.runtime.sdk_patches.hooks import (
    default_args_beneath,
    load_plugins,
    make_virtualenvs_of_this_python,
    mask_quoted_forms,
    noting_lookups,
    plugins,
    point_at,
    replaced,
    set_parsing_context,
    talking_to,
    watching_parsing_context,
    without_extensions,
)
from dexaflow.runtime.sdk_patches.importing import (
    NO_DATABASE,
    block_database,
    import_airflow,
    import_task_runner,
    postpone_libcst,
)
from dexaflow.runtime.sdk_patches.shortcuts import NO_LISTENERS, work_ahead

__all__ = [
    "NO_DATABASE",
    "NO_LISTENERS",
    "RELIED_ON",
    "block_database",
    "default_args_beneath",
    "import_airflow",
    "import_task_runner",
    "load_plugins",
    "make_virtualenvs_of_this_python",
    "mask_quoted_forms",
    "noting_lookups",
    "plugins",
    "point_at",
    "postpone_libcst",
    "replaced",
    "set_parsing_context",
    "talking_to",
    "watching_parsing_context",
    "without_extensions",
    "work_ahead",
]

RELIED_ON = {
    "airflow.configuration": ("initialize_secrets_backends",),
    "airflow.dag_processing.dagbag": ("DagBag.bag_dag", "DagBag._import_sdk_definition"),
    "airflow.logging_config": ("configure_logging",),
    "airflow.models.__init__": ("__getattr__",),
    "airflow.providers.standard.utils.python_virtualenv": ("_generate_uv_cmd",),
    "airflow.settings": ("initialize", "get_policy_plugin_manager", "get_airflow_context_vars"),
    "airflow.sdk._shared.dagnode.node": ("GenericDAGNode.log",),
    "airflow.sdk._shared.secrets_masker.secrets_masker": (
        "SecretsMasker._adaptations",
        "SecretsMasker.add_mask",
        "SecretsMasker.should_hide_value_for_key",
    ),
    "airflow.sdk.api.client": ("get_hostname",),
    "airflow.sdk.bases.operator": ("_get_parent_defaults", "get_merged_defaults"),
    "airflow.sdk.definitions._internal.abstractoperator": (
        "AbstractOperator._iter_all_mapped_downstreams",
    ),
    "airflow.sdk.definitions._internal.decorators": (
        "_TaskDecoratorRemover",
        "remove_task_decorator",
    ),
    "airflow.sdk.definitions._internal.expandinput": (
        "DictOfListsExpandInput",
        "ListOfDictsExpandInput",
    ),
    "airflow.sdk.definitions._internal.logging_mixin": ("LoggingMixin._get_log",),
    "airflow.sdk.definitions._internal.templater": ("Templater._render_nested_template_fields",),
    "airflow.sdk.definitions.connection": ("Connection.get",),
    "airflow.sdk.definitions.context": ("get_parsing_context",),
    "airflow.sdk.definitions.dag": ("DAG.get_template_env", "DAG.test"),
    "airflow.sdk.definitions.param": ("Param.resolve", "process_params"),
    "airflow.sdk.definitions.variable": ("Variable.get",),
    "airflow.sdk.definitions.xcom_arg": ("PlainXComArg.resolve", "_MapResult"),
    "airflow.sdk.execution_time.comms": ("CommsDecoder", "_RequestFrame", "_ResponseFrame"),
    "airflow.sdk.execution_time.lazy_sequence": ("LazyXComIterator", "LazyXComSequence"),
    "airflow.sdk.execution_time.supervisor": ("_fork_main", "block_orm_access"),
    "airflow.sdk.execution_time.task_runner": (
        "main",
        "finalize",
        "startup",
        "parse",
        "_prepare",
        "_push_xcom_if_needed",
        "_serialize_rendered_fields",
        "_serialize_template_field",
        "_send_error_email_notification",
    ),
    "airflow.sdk.execution_time.tracing": ("detail_span",),
    "airflow.sdk.importers.python_importer": ("PythonDagImporter._process_modules",),
    "airflow.sdk.plugins_manager": ("_get_plugins", "integrate_macros_plugins"),
    "airflow.sdk.serde.__init__": ("serialize",),
}
