from datetime import UTC, datetime

import pytest

from tests.support.server import Author, cluster

pytestmark = pytest.mark.slow

DAG = "from airflow.sdk import DAG, task\nwith DAG('sales'): task(task_id='one')(lambda: {})()"


def test_cleaning_removes_the_bundles_that_no_run_and_no_step_back_needs(postgres, tmp_path):
    with cluster(tmp_path / "server", postgres.create_database()) as replicas:
        server = replicas.start()
        author = Author(tmp_path, dev=server)

        def deploy(number):
            author.write({"dags/sales/dag.py": DAG.format(number)})
            author.ok("deploy", "sales")

        def clean(before, dry_run=False):
            body = {"before": before.isoformat(), "dry_run": dry_run}
            return server.send("POST", "admin/clean", body)["bundles"]

        def stored():
            files = (tmp_path / "server" / "storage" / "bundles").iterdir()
            digests = {file.stem for file in files}
            versions = server.get("deployments/sales")["versions"]
            return sorted(it["number"] for it in versions if it["bundle"] in digests)

        deploy(1)
        server.finish(server.trigger("sales"))
        deploy(2)
        while_second_was_current = datetime.now(UTC)
        deploy(3)
        deploy(4)

        # The first goes with its run, and only then.
        assert clean(while_second_was_current, dry_run=True) == 1
        assert (clean(while_second_was_current), stored()) == (0, [1, 2, 3, 4])
        assert (clean(while_second_was_current), stored()) == (1, [2, 3, 4])

        author.ok("db", "clean", "--before", "2999-01-01", "--yes", "--target", "dev")
        assert stored() == [3, 4]
        assert "deploy its code again" in author.refused("rollback", "sales", "--to", "2", "--yes")
        author.ok("rollback", "sales", "--yes")
        assert server.finish(server.trigger("sales")) == "success"
