"""Dexaflow runs unmodified Apache Airflow 3 Dags. `docs/architecture.md` describes the rooms."""
