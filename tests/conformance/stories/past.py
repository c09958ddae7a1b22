"""Tasks that wait for earlier runs."""

from tests.conformance.stories.stage import story


def held(run):
    """By the end of its unrelated tasks, the scheduler has had time to start the others."""
    return run.wait_for("success", "witness").look()


@story
def depends_on_past(stage):
    first = stage.trigger(1, fails=True)
    stage.note("first", first.ending())
    second = stage.trigger(2).wait_for("success", "after_skip")
    stage.note("second waits", held(second))
    stage.note("an undated run", stage.trigger().ending())
    first.mark("load", "success")
    stage.note("for the map", held(second.wait_for("success", "load")))
    first.clear(["parts", 1])
    stage.note("second goes on", second.ending())


@story
def wait_for_downstream(stage):
    first = stage.trigger(1, fails=True)
    stage.note("first", first.ending())
    second = stage.trigger(2)
    stage.note("second waits", held(second))
    first.mark("consume", "skipped")
    stage.note("second goes on", second.ending())
