"""Clearing and marking."""

from tests.conformance.stories.stage import story

DOWN, UP = {"include_downstream": True}, {"include_upstream": True}


@story
def clear_after_a_failure(stage):
    run = stage.trigger()
    stage.note("at first", run.ending())
    stage.note("failed only", run.would_clear(only_failed=True))
    stage.note("failed below", run.would_clear("extract", only_failed=True, **DOWN))
    stage.note("above", run.would_clear("load", **UP))
    stage.note("both ways", run.would_clear("transform", **UP, **DOWN))
    stage.note("unknown task", run.would_clear("nothing"))
    stage.note("past of an undated run", run.would_clear("load", include_past=True))
    stage.note("alone, with its retries again", run.clear("transform").ending())
    stage.note("limit of tries", run.instances()["transform"]["max_tries"])
    stage.note("state after a clear", run.xcom("transform"))
    stage.note("with its state", run.clear("transform", keep_task_state=True, **DOWN).ending())
    stage.note("state kept", run.xcom("transform"))
    tries = stage.get(f"{run.path}/taskInstances/transform/tries")["task_instances"]
    stage.note("tries", sorted([each["try_number"], each["state"]] for each in tries))
    stage.note("run left alone", run.clear("load", reset_dag_runs=False).look())


@story
def clear_a_branch(stage):
    run = stage.trigger()
    stage.note("at first", run.ending())
    stage.note("the path not taken", run.clear("right", "behind_gate", **DOWN).ending())
    stage.note("the choice alone", run.clear("choose").ending())
    stage.note("the choice and all below", run.clear("choose", "gate", **DOWN).ending())


@story
def clear_among_setups(stage):
    run = stage.trigger()
    stage.note("at first", run.ending())
    for task in ("create", "first", "second", "delete", "report"):
        for way, options in {"alone": {}, "down": DOWN, "up": UP}.items():
            stage.note(f"{task} {way}", run.would_clear(task, **options))
    stage.note("by id", run.would_clear(**run.ids("second"), **DOWN))
    stage.note("a setup that now fails", run.clear("second", **DOWN).ending())


@story
def clear_in_a_map(stage):
    run = stage.trigger()
    stage.note("at first", run.ending())
    stage.note("an index down", run.would_clear(["each.first", 1], **DOWN))
    stage.note("an index up", run.would_clear(["each.second", 1], **UP))
    stage.note("a plain index down", run.would_clear(["work", 0], **DOWN))
    stage.note("the group", run.would_clear(task_group_id="each"))
    stage.note("one index", run.clear(["each.first", 1], **DOWN).ending())
    stage.note("fewer items", run.clear("source", **DOWN).ending())
    stage.note("total of fewer", run.xcom("total"))


@story
def clear_a_map_that_never_was(stage):
    run = stage.trigger()
    stage.note("source fails", run.ending())
    stage.note("source is empty", run.clear("source", **DOWN).ending())
    stage.note("source has items", run.clear("source", **DOWN).ending())
    stage.note("source fails again", run.clear("source", **DOWN).ending())


@story
def clear_in_a_loop(stage):
    run = stage.trigger()
    stage.note("at first", run.ending())
    gate = next(name for name in run.instances() if "gate" in name).partition("#")[0]
    same = {"include_later_loop_iterations": False}
    stage.note("by task", run.would_clear("body.step"))
    stage.note("from above", run.would_clear("before", **DOWN))
    stage.note("from below", run.would_clear("after", **UP))
    for way, options in {"alone": {}, "down": DOWN, "up": UP, "down only": DOWN | same}.items():
        stage.note(f"second step {way}", run.would_clear(**run.ids("body.step#2"), **options))
    stage.note("a step again", run.clear(**run.ids("body.step#2")).ending())
    stage.note("a gate, keeping the later", run.clear(**run.ids(f"{gate}#2"), **same).ending())
    stage.note("an earlier end", run.clear(**run.ids("body.step#1"), **DOWN).ending())
    stage.must("POST", f"{run.path}/clear", dry_run=False)
    stage.note("the whole run", run.ending())


@story
def mend_a_loop(stage):
    run = stage.trigger()
    stage.note("at first", run.ending())
    stage.note("failed only", run.would_clear(only_failed=True))
    stage.note("goes on", run.clear(only_failed=True).ending())
    broken = run.instances()["body.step#3"]
    region = {name: broken[name] for name in ("region_id", "region_index")}
    stage.note("no region", run.would_mark("body.step", "success"))
    stage.note("marked", run.mark("body.step", "success", **region).ending())


@story
def clear_across_runs(stage):
    runs = [stage.trigger(day) for day in (1, 2, 3)]
    stage.note("at first", [run.ending() for run in runs])
    stage.note("past", runs[1].would_clear("second", include_past=True))
    stage.note("future", runs[1].would_clear("first", include_future=True, **DOWN))
    dates = {"start_date": "2025-01-02T00:00:00Z", "end_date": "2025-01-03T00:00:00Z"}
    stage.note("dates", runs[1].would_clear("second", dag_run_id=None, **dates))
    stage.note("marks", runs[1].would_mark("second", "failed", include_past=True))
    runs[1].clear("second", include_future=True)
    stage.note("afterwards", [run.ending() for run in runs])
    stage.note("what it saw", runs[2].xcom("second"))


@story
def mark_tasks(stage):
    run = stage.trigger()
    stage.note("at first", run.ending())
    stage.note("would, down", run.would_mark("broken", "success", **DOWN))
    stage.note("would, up", run.would_mark("last", "success", **UP))
    stage.note("success frees what follows", run.mark("broken", "success").ending())
    stage.note("an index", run.mark("mapped/1", "skipped").ending())
    stage.note("failed afterwards", run.mark("last", "failed").ending())
    stage.must("PATCH", run.path, state="success")
    stage.note("the run", run.ending())


@story
def stop_running_work(stage):
    run = stage.trigger()
    stage.diary("began", 4)
    run.wait_for("deferred", "waits").wait_for("up_for_reschedule", "pokes")
    stage.note("refused", run.would_clear("cleared", dry_run=False, prevent_running_task=True))
    run.clear("cleared", "waits").wait_for("success", "cleared", "waits")
    run.mark("marked", "success").wait_for("success", "after_marked")
    stage.note("meanwhile", run.look())
    stage.must("PATCH", run.path, state="failed")
    stage.note("killed", stage.diary("killed", 4))
    stage.note("in the end", run.ending())
