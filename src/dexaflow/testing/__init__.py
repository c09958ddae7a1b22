"""Testing Dags: `dag.test()`, `DagBag`, the pytest plugin, `dexaflow test` and CI files.

- Airflow loads `hook`, and pytest loads `plugin`. Both are cheap, and import the rest on use.
- `dag_test` makes an `inline_run`: the usual scheduler and engine, with a store in memory.
- `dag_bag` imports Dag files. `active_project` gives the process a project's path and settings.
- `pyramid` is `dexaflow test`, with `levels` inside pytest and `junit` for its report.
- `one_task` runs a task on given XComs: for a fixture, and for `tasks test`, which goes from
  `task_command` through `task_process` to `task_outcome`.
- `pipelines` writes CI files.
"""
