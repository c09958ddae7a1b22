"""All that runs users' code. It never sees the database.

- `agent/` is one small process that talks to the scheduler, and supervises workers.
- `worker/` is the life of a process that has imported Airflow: a template, or one of its forks.
- `orders` is what those two say to each other, beside the SDK's own protocol.
- `loading`, `parsing`, `tasks` and `callbacks` do a worker's work. They also run in any process.
- `describe/` turns the SDK's Dags into specs, and `inline/` runs them for `dag.test()`.
- `sdk_patches` holds every change that we make to the SDK.

Import from the modules: some need Airflow, and the agent must not load it.
"""
