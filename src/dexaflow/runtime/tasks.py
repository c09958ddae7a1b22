"""Runs one try of a task in this process, as the SDK's own entry point would."""

import os
import pwd
from datetime import UTC, datetime
from typing import Any

import structlog
from airflow.sdk._shared.module_loading import import_string
from airflow.sdk.api.datamodels._generated import TaskInstanceState, TIRunContext
from airflow.sdk.configuration import conf
from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.comms import TaskState
from msgspec import structs, to_builtins

from dexaflow.model.errors import UserError
from dexaflow.model.sdk.startup import StartupDetails
from dexaflow.runtime import sdk_patches
from dexaflow.runtime.loading import DagFile
from dexaflow.runtime.overrides import environ_of

log = structlog.get_logger(logger_name="task")

running: Any = None
"""The SDK's task instance, while its try is under way."""


def run_task(loaded: DagFile, startup: StartupDetails) -> bool:
    """Requests and the result go to the comms of `sdk_patches.talking_to`.

    False if no result could be reported. The reason is then in the log.
    """
    log.info("::group::Pre Execute")
    try:
        return _run(loaded, startup)
    except UserError as error:
        log.info("::endgroup::")
        log.error(str(error))
    except Exception:
        log.exception("Top level error")
    return False


def runtime_instance(loaded: DagFile, task: Any, startup: StartupDetails, state: str) -> Any:
    """The SDK's `ti`."""
    from_server = to_builtins(startup.ti_context, builtin_types=(datetime,))
    return task_runner.RuntimeTaskInstance.model_construct(
        **structs.asdict(startup.ti),
        task=task,
        bundle_instance=loaded.bundle,
        _ti_context_from_server=TIRunContext.model_validate(from_server),
        max_tries=startup.ti_context.max_tries,
        start_date=startup.start_date,
        state=TaskInstanceState(state),
    )


def tell_listeners(hook: str, **arguments: Any) -> None:
    """The SDK declares only some of Airflow's hooks. The others exist once a listener has them."""
    try:
        if call := getattr(task_runner.get_listener_manager().hook, hook, None):
            call(**arguments)
    except Exception:
        log.exception("error calling listener")


def has_epilogue() -> bool:
    """Whether users' code follows the running task's success, and may count on its being stored."""
    task = running.task
    return bool(
        task.on_success_callback
        or task.operator_extra_links
        or task_runner.get_listener_manager() is not sdk_patches.NO_LISTENERS
        or conf.getboolean("state_store", "clear_on_success")
    )


def _run(loaded: DagFile, startup: StartupDetails) -> bool:
    global running
    identity = startup.ti
    task = loaded.dag(identity.dag_id).task_dict.get(identity.task_id)
    if task is None:
        log.warning(f"{loaded.path.name} no longer has the task {identity.task_id!r}.")
        removed = TaskState(state=TaskInstanceState.REMOVED, end_date=datetime.now(UTC))
        task_runner.SUPERVISOR_COMMS.send(removed)
        return True
    os.environ.update(environ_of(loaded.codebase.overrides, identity.dag_id, identity.task_id))
    _become(task.run_as_user or conf.get("core", "default_impersonation", fallback=None))
    tell_listeners("on_starting", component=task_runner.TaskRunnerMarker())
    if task.start_from_trigger is True and task.start_trigger_args and not task.is_mapped:
        task.execute = _defer_at_once
    ti = runtime_instance(loaded, task, startup, "running")
    context = ti.get_template_context()
    running = ti
    try:
        state, _, error = task_runner.run(ti, context, log)
    finally:
        running = None
    context["exception"] = error
    task_runner.finalize(ti, state, context, log, error)
    return not ti._terminal_state_send_failed


def _defer_at_once(context: Any) -> None:
    """The engine starts such a task's trigger itself, unless its arguments hold templates."""
    task = context["task"]
    start = task.start_trigger_args
    arguments = {
        name: task.render_template(value, context) if name in task.template_fields else value
        for name, value in (start.trigger_kwargs or {}).items()
    }
    task.defer(
        trigger=import_string(start.trigger_cls)(**arguments),
        method_name=start.next_method,
        kwargs=start.next_kwargs,
        timeout=start.timeout,
    )


def _become(user: str | None) -> None:
    if not user:
        return
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        raise UserError(f"run_as_user is {user!r}, and this machine has no such user.") from None
    if account.pw_uid == os.geteuid():
        return
    try:
        os.initgroups(user, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
    except PermissionError:
        raise UserError(
            f"run_as_user is {user!r}, and only root can change its user. "
            "Run Dexaflow as that user or as root, or remove run_as_user."
        ) from None
    os.environ.update(HOME=account.pw_dir, USER=user, LOGNAME=user)
