"""Human in the loop: a try's request, and the answer that lets it go on."""

from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec import to_builtins

from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import loading, params
from dexaflow.engine.tasks import transitions, waits
from dexaflow.model.commands import AnswerInput, RecordInput, RequestInput
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.run import InputRequest, Person, Resumption, TaskInstance
from dexaflow.model.sdk.writes import AwaitInputTask
from dexaflow.model.states import TaskState

_TIMED_OUT = {"error": "Nobody answered before the response timeout.", "error_type": "timeout"}


def request_input(world: World, command: RequestInput) -> InputRequest:
    run, instance = _asker(world, command.execution_id)
    asked = command.request
    if earlier := run.input_requests.get(instance.id):
        world.changes.delete(earlier)
    request = run.input_requests[instance.id] = InputRequest(
        try_id=instance.id,
        subject=asked.subject,
        body=asked.body,
        options=asked.options,
        defaults=asked.defaults,
        multiple=bool(asked.multiple),
        params=asked.params or {},
        assigned_users=asked.assigned_users or [],
        created_at=world.now,
    )
    world.save(request)
    return request


def record_input(world: World, command: RecordInput) -> InputRequest:
    request = _open_request(*_asker(world, command.execution_id))
    _record(world, request, command.answer.chosen_options, command.answer.params_input or {})
    return request


def answer_input(world: World, command: AnswerInput) -> InputRequest:
    run = loading.find(world, command.run)
    instance = run.instance_at(command.task)
    if instance is None:
        raise NotFoundError(f"Run {run.key.run_id!r} has no such instance of {command.task[0]!r}.")
    request = _open_request(run, instance)
    if command.request_created_at not in (None, request.created_at):
        raise ConflictError("The task has asked again since. Reload, and answer the new request.")
    _check_answer(request, command)
    # The request is visible a moment before its process has ended. `wait` then finds the answer.
    if instance.state.finished or instance.state is TaskState.RESTARTING:
        raise ConflictError(f"Task {instance.task_id!r} is no longer waiting for an answer.")
    _record(world, request, command.chosen_options, command.params_input, command.person)
    if instance.state in (TaskState.AWAITING_INPUT, TaskState.DEFERRED):
        waits.resume(world, run, instance, _event(request))
    return request


def wait(world: World, run: LiveRun, instance: TaskInstance, result: AwaitInputTask) -> None:
    instance.resumption = Resumption(result.next_method, result.next_kwargs or {})
    due_at = waits.time_out_at(world, result.timeout)
    transitions.move(world, run, instance, TaskState.AWAITING_INPUT, due_at=due_at)
    request = run.input_requests.get(instance.id)
    if request and request.responded_at:
        waits.resume(world, run, instance, _event(request))


def time_out(world: World, run: LiveRun, instance: TaskInstance) -> None:
    request = run.input_requests.get(instance.id)
    if request is None or request.defaults is None:
        waits.resume(world, run, instance, _TIMED_OUT)
        return
    values = {
        name: param["value"] if isinstance(param, dict) and "value" in param else param
        for name, param in request.params.items()
    }
    _record(world, request, request.defaults, values)
    waits.resume(world, run, instance, _event(request, timed_out=True))


def _asker(world: World, execution_id: UUID) -> tuple[LiveRun, TaskInstance]:
    execution = world.fleet.executions.get(execution_id)
    if found := execution and world.try_of(execution):
        return found
    raise ConflictError("This process no longer runs a current try of a task.")


def _open_request(run: LiveRun, instance: TaskInstance) -> InputRequest:
    request = run.input_requests.get(instance.id)
    if request is None:
        raise NotFoundError(f"Task {instance.task_id!r} has not asked for input.")
    if request.responded_at:
        raise ConflictError(f"Task {instance.task_id!r} has already had its answer.")
    return request


def _check_answer(request: InputRequest, answer: AnswerInput) -> None:
    if unknown := sorted(set(answer.chosen_options) - set(request.options)):
        raise UserError(f"{unknown} cannot be chosen. The options are {request.options}.")
    if len(answer.chosen_options) > 1 and not request.multiple:
        raise UserError(f"Only one option can be chosen, not {answer.chosen_options}.")
    if not (request.params and answer.params_input):
        return
    if answer.params_input.keys() != request.params.keys():
        raise UserError(
            f"The answer must give {sorted(request.params)}, not {sorted(answer.params_input)}."
        )
    for name, param in request.params.items():
        if isinstance(param, dict) and isinstance(param.get("schema"), dict):
            params.check_value(name, answer.params_input[name], param["schema"])


def _record(
    world: World,
    request: InputRequest,
    options: list[str],
    values: dict[str, Any],
    person: Person | None = None,
) -> None:
    request.responded_at, request.responded_by = world.now, person
    request.chosen_options, request.params_input = list(options), dict(values)
    world.save(request)


def _event(request: InputRequest, *, timed_out: bool = False) -> dict[str, Any]:
    assert request.responded_at
    return {
        "chosen_options": request.chosen_options,
        "params_input": request.params_input,
        "responded_at": _serialised(request.responded_at),
        "responded_by_user": to_builtins(request.responded_by),
        "timedout": timed_out,
    }


def _serialised(moment: datetime) -> dict[str, Any]:
    """A datetime as the SDK's `serde` reads it."""
    zone = ["UTC", "pendulum.tz.timezone.FixedTimezone", 1, True]
    return {
        "__classname__": "datetime.datetime",
        "__version__": 2,
        "__data__": {
            "timestamp": moment.timestamp(),
            "tz": {"__classname__": "builtins.tuple", "__version__": 1, "__data__": zone},
        },
    }
