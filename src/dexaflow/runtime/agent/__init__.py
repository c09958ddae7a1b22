"""The agent: it takes work from the scheduler, gives it to workers, and speaks for them.

It stays small, and never imports Airflow. From the scheduler down to a process:

- `link` keeps the connection, and `outbox` what has to go through it.
- `dispatch` turns each message into an execution (`executions`, `triggers`) or a job (`jobs`).
  All of those are a `caller`, which answers the SDK's requests and keeps a log.
- `site` finds a worker for a codebase: from a `run_templates` one, else from `sources`.
- `worker` is our end of one process, and `output` reads its pipe.
"""
