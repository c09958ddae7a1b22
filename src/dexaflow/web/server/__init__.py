"""The server: one replica of a shared control plane, which runs what is deployed to it.

`config` reads its environment, `parts` opens what that names, and `assembly` takes the replica
through its terms as leader. While another leads, `forwarding` sends that one the requests that need
a scheduler, and `relay` the connections of agents.
"""
