"""Email, deadlines, cluster policies, listeners and an XCom backend."""

from tests.conformance.stories.stage import story


@story
def emails(stage):
    stage.note("ending", stage.trigger().ending())
    stage.note("mail", stage.diary("email", 4))


@story
def deadlines(stage):
    stage.must("POST", "/api/v2/variables", key="grace", value="60")
    run = stage.trigger(1).wait_for("up_for_reschedule", "stuck")
    stage.note("calls", stage.diary("deadline", 4))

    def listed():
        path = run.path.replace("/api/v2", "/ui") + "/deadlines"
        return {
            each["alert_name"]: [each["missed"], each["missed"] and each["deadline_time"]]
            for each in stage.get(path)["deadlines"]
        }

    stage.note("while it runs", listed())
    stage.note("ending", run.mark("stuck", "success").ending())
    stage.note("after success", listed())
    alerts = stage.get(stage.dag.replace("/api/v2", "/ui") + "/deadlineAlerts")["deadline_alerts"]
    stage.note("declared", {it["name"]: [it["reference_type"], it["interval"]] for it in alerts})


@story
def policies(stage):
    run = stage.trigger()
    stage.note("ending", run.ending())
    fields = ("queue", "priority_weight", "max_tries", "pool_slots")
    stage.note("placed", {name: [*map(it.get, fields)] for name, it in run.instances().items()})
    stage.note("tags", sorted(tag["name"] for tag in stage.get(stage.dag)["tags"]))
    stage.note("in the task", run.xcom("first"))
    dags = {dag["dag_id"] for dag in stage.get("/api/v2/dags", limit=100)["dags"]}
    stage.note("loaded", sorted(dags & {"skipped_by_policy", "refused_by_policy", "beside_them"}))
    errors = stage.get("/api/v2/importErrors")["import_errors"]
    stage.note("errors", ["needs an owner" in each["stack_trace"] for each in errors])
    stage.note("heard", stage.diary("import error", 1))


@story
def asset_listeners(stage):
    run = stage.trigger()
    stage.note("ending", run.ending())
    stage.note("by pattern", run.xcom("read"))
    events = stage.get("/api/v2/assets/events", partition_key_regexp_pattern="^eu-[0-9]+$")
    stage.note("by pattern in the API", [each["partition_key"] for each in events["asset_events"]])
    sales = events["asset_events"][0]["asset_id"]
    stage.must("POST", "/api/v2/assets/events", asset_id=sales, extra={"by": "hand"})
    stage.note("created", stage.diary("created", 2))
    stage.note("changed", stage.diary("changed", 4))
    stage.note("emitted", stage.diary("emitted", 4))


@story
def xcom_backend(stage):
    run = stage.trigger()
    stage.note("ending", run.ending())
    stage.note("total", run.xcom("total"))
