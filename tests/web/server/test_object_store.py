import pytest

from tests.support.s3 import BUCKET, throwaway_s3
from tests.support.server import Author, cluster

pytestmark = pytest.mark.slow

DAG = """
    import time
    from airflow.sdk import DAG, task

    @task
    def talk():
        for number in range(3000):
            print("line", number, "." * 100)
            if number == 1500:
                time.sleep(1.5)

    with DAG("talker"):
        talk()
"""


def test_a_replica_on_a_new_machine_finds_bundles_and_logs_in_s3(postgres, tmp_path):
    (tmp_path / "s3").mkdir()
    storage = {"DEXAFLOW_STORAGE_URL": f"s3://{BUCKET}/some/prefix"}
    with (
        throwaway_s3(tmp_path / "s3") as aws,
        cluster(tmp_path / "server", postgres.create_database(), **storage, **aws) as replicas,
    ):
        first = replicas.start()
        author = Author(tmp_path, dev=first)
        author.write({"dags/talker/dag.py": DAG})
        author.ok("deploy")
        run = first.trigger("talker")
        assert first.finish(run) == "success"
        log = first.log(run, "talk")
        numbers = [line.split()[1] for line in log.splitlines() if line.startswith("line ")]
        assert numbers == [str(number) for number in range(3000)]
        assert first.stop() == 0

        second = replicas.start()
        assert second.log(run, "talk").startswith(log)
        assert second.finish(second.trigger("talker")) == "success"
        assert second.health()["problems"] == []
