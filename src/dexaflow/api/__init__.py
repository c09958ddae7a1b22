"""Airflow's REST API, and authentication."""
