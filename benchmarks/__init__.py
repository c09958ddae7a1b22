"""Dexaflow against a tuned Airflow, on the same Dag files: `uv run python -m benchmarks --help`."""
