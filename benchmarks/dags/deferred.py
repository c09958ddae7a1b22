"""Many tasks that defer for a day."""

from datetime import timedelta

from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import DAG, BaseOperator, task


class WaitOperator(BaseOperator):
    def __init__(self, *, hours, **kwargs):
        super().__init__(**kwargs)
        self.hours = hours

    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(timedelta(hours=self.hours)), method_name="resume")

    def resume(self, context, event):
        pass


with DAG("deferred", params={"width": 5000}):

    @task
    def waits(params):
        return [24] * params["width"]

    WaitOperator.partial(task_id="wait").expand(hours=waits())
