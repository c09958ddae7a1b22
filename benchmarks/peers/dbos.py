"""DBOS is a library: its workflows are called in the application's own process."""

from collections.abc import Callable

from benchmarks.peers.peer import Peer, Site, launch_caller
from benchmarks.workloads import Outcome, Workload


class Dbos(Peer):
    name = "DBOS"
    packages = ("dbos",)

    def launch(self, site: Site) -> Callable[[Workload], list[Outcome]]:
        site.environ["DBOS_SYSTEM_DATABASE_URL"] = site.database_url
        return launch_caller(site)
