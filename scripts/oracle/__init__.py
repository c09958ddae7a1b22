"""Real Airflow, as the judge of how a Dag should end: `uv run python -m scripts.oracle --help`.

The benchmark starts Airflow with the same launcher and drives it with the same REST client.
"""
