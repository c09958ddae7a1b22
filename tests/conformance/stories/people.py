"""Tasks that wait for a person."""

from tests.conformance.stories.stage import story


def requests_of(stage, run):
    fields = ("subject", "options", "defaults", "chosen_options", "params_input")
    found = stage.get(f"{run.path}/hitlDetails")["hitl_details"]
    return sorted(
        [each["task_instance"]["task_id"], each["response_received"], *map(each.get, fields)]
        for each in found
    )


@story
def approvals(stage):
    asking = ("approve", "reject", "route", "form", "for_another", "each[0]", "each[1]")
    run = stage.trigger().wait_for("awaiting_input", *asking)
    answers = {
        "not an option": run.answer("approve", "Maybe"),
        "too many": run.answer("approve", "Approve", "Reject"),
        "approve": run.answer("approve", "Approve"),
        "twice": run.answer("approve", "Reject"),
        "reject": run.answer("reject", "Reject"),
        "route": run.answer("route", "North", "east"),
        "form": run.answer("form", "OK", rows=5),
        "for another": run.answer("for_another", "Approve"),
        "no request": run.answer("north", "Approve"),
        "first index": run.answer("each", "Approve", index=0),
        "second index": run.answer("each", "Reject", index=1),
    }
    stage.note("answers", answers)
    run.mark("for_another", "skipped")
    stage.note("ending", run.ending())
    stage.note("requests", requests_of(stage, run))
    stage.note("read", run.xcom("read"))


@story
def questions_in_a_task(stage):
    run = stage.trigger()

    def reply(subject, *chosen, **params):
        def is_asked():
            return any(each[1:3] == [False, subject] for each in requests_of(stage, run))

        stage.until(is_asked)
        status = run.wait_for("awaiting_input", "refund").answer("refund", *chosen, **params)
        stage.note(subject, status)

    reply("Refund in try 1?", "Yes")
    reply("How much in try 1?", "OK", amount=0)
    reply("Refund in try 2?", "Yes")
    reply("How much in try 2?", "OK", amount=4)
    stage.note("ending", run.ending())
    stage.note("amount", run.xcom("refund"))
    run.clear("refund")
    reply("Refund in try 3?", "No")
    stage.note("after a clear", run.ending())
