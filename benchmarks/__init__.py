"""Dexaflow beside Airflow, Prefect, Dagster and DBOS: `uv run python -m benchmarks --help`."""
