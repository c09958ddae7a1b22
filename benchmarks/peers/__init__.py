"""Other workflow engines, each with the five common workloads written in its own way.

`programs/` has what runs in a peer's environment. The modules here start and drive it.
"""

from benchmarks.peers.peer import Peer

__all__ = ["Peer"]
