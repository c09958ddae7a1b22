"""Airflow's UI bundle and our own pages."""
