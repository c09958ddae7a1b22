"""Dags and their runs: registering, triggering, starting and ending them."""
