"""The settings that count in the control plane."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0)]


class Settings(Struct, frozen=True, kw_only=True):
    """Each has the name, meaning and default of Airflow's option, unless a comment differs."""

    # [core]
    parallelism: Positive = 32
    max_active_tasks_per_dag: Count = 16
    max_active_runs_per_dag: Count = 16
    max_consecutive_failed_dag_runs_per_dag: Count = 0
    default_pool_task_slot_count: Annotated[int, Meta(ge=-1)] = 128  # -1 is no limit
    default_timezone: str = "UTC"  # always a key of `zoneinfo`
    dags_are_paused_at_creation: bool = True
    dagbag_import_timeout: float = 30.0  # zero or less is no limit
    dag_discovery_safe_mode: bool = True
    dag_ignore_file_syntax: Literal["glob", "regexp"] = "glob"
    dag_run_conf_overrides_params: bool = True
    killed_task_cleanup_time: Seconds = 60.0
    task_success_overtime: Seconds = 20.0
    max_task_retry_delay: Seconds = 86_400.0
    rerun_with_latest_version: bool = False
    hide_sensitive_var_conn_fields: bool = True
    sensitive_var_conn_names: str = ""  # separated by commas
    max_map_length: Count = 100_000  # Airflow's default is 1,024

    # [scheduler]
    allowed_run_id_pattern: str = "^[A-Za-z0-9_.~:+-]+$"
    batch_asset_events: bool = False
    catchup_by_default: bool = False
    create_cron_data_intervals: bool = False
    create_delta_data_intervals: bool = False
    use_job_schedule: bool = True

    # [dag_processor]
    min_file_process_interval: Seconds = 30.0

    # [state_store]
    clear_on_success: bool = False

    # [api]
    instance_name: str = ""
    maximum_page_limit: Positive = 100
    fallback_page_limit: Positive = 50

    # Ours alone, each set as DEXAFLOW_ and its name
    max_xcom_bytes: Positive = 64 * 1024 * 1024
    max_callback_seconds: Positive = 600
    retention_days: Annotated[int, Meta(ge=0, le=36_500)] = 0  # 0 keeps all history
