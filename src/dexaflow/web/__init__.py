"""The two programs that serve HTTP, and the pages that they serve beside the API.

`lite/` and `server/` each put a control plane together, on the HTTP server in `http`. `bundle` is
Airflow's UI, and `login` and `editor/` are our own pages.
"""
