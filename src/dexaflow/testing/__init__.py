"""Testing Dags: `dag.test()`, `DagBag`, the pytest plugin, `dexaflow test` and CI files.

- Airflow loads `hook`, and pytest loads `plugin`. Both are cheap, and import the rest on use.
- `dag_test` runs a Dag on a `bench`: the usual scheduler and engine, with a store in memory.
- `dag_bag` imports Dag files. `nearby` and `places` tell which project code belongs to.
- `pyramid` is `dexaflow test`, with `levels` inside pytest and `junit` for its report.
- `one_task` runs a task on given XComs, for a fixture and for `rehearsing`: `dexaflow tasks test`.
- `pipelines` writes CI files.
"""
