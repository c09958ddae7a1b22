"""`AIRFLOW_HOME` as users' code sees it."""

import os


def home_variables(project_root: str) -> dict[str, str]:
    """Dags build paths such as `$AIRFLOW_HOME/include/x.sql`, so it is the project's folder.

    Airflow is kept from reading its settings there: those that count are in the environment.
    """
    return {"AIRFLOW_HOME": project_root, "AIRFLOW_CONFIG": os.devnull}
