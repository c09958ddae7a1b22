"""Runs users' code in the process that asks for it, as `dag.test()` and `DagBag` do.

- `import_hooks` puts those two in the place of Airflow's, and `secrets` stands in for its database.
- `agent` is the usual agent, whose workers are turns on the calling thread. `worker` takes them.
- `comms_router` leads the SDK's requests to whoever answers them, and `process_state` undoes what
  a task does to the process. `masking` keeps secrets out of what it prints.
- `dags` makes a Dag ready to run, and `results` is what a test gets back.

Import from the modules: `import_hooks` runs while Airflow is still being imported.
"""
