"""Many tasks that defer: for a day, or for a file that is looked for once a minute."""

from datetime import timedelta

from airflow.providers.standard.triggers.file import FileTrigger
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import DAG, BaseOperator, task


class WaitOperator(BaseOperator):
    def __init__(self, *, awaited, **kwargs):
        super().__init__(**kwargs)
        self.awaited = awaited

    def execute(self, context):
        if self.awaited == "a time":
            trigger = TimeDeltaTrigger(timedelta(days=1))
        else:
            trigger = FileTrigger(f"never-{context['ti'].map_index}.csv", poke_interval=60)
        self.defer(trigger=trigger, method_name="resume")

    def resume(self, context, event):
        pass


with DAG("deferred", params={"width": 5000, "awaited": "a time"}):

    @task
    def waits(params):
        return [params["awaited"]] * params["width"]

    WaitOperator.partial(task_id="wait").expand(awaited=waits())
