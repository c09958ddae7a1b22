"""`dag.test()`, `DagBag` and the pytest plugin."""
