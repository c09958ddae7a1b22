"""`AIRFLOW_HOME` as users' code sees it."""

import os
import tempfile


def home_variables(project_root: str) -> dict[str, str]:
    """Dags build paths such as `$AIRFLOW_HOME/include/x.sql`, so it is the project's folder.

    An Airflow that is imported under these neither reads its settings there, which have come
    through the environment already, nor makes its log folder there.
    """
    return {
        "AIRFLOW_HOME": project_root,
        "AIRFLOW_CONFIG": os.devnull,
        "AIRFLOW__LOGGING__BASE_LOG_FOLDER": tempfile.gettempdir(),
    }
