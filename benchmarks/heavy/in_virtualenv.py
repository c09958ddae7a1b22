"""What Airflow has in place of a project's own environment: a kept virtualenv for each task."""

from pathlib import Path

from airflow.sdk import DAG, task

with DAG("in_virtualenv"):

    @task.virtualenv(
        requirements=["humanize==4.17.0"],
        venv_cache_path=str(Path(__file__).parents[2] / "virtualenvs"),
        system_site_packages=False,
        expect_airflow=False,
    )
    def add_thousand(text):
        import humanize

        return humanize.intcomma(int(text.replace(",", "")) + 1000)

    text = "0"
    for step in range(3):
        text = add_thousand.override(task_id=f"step_{step}")(text)
