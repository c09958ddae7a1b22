"""The server: one replica of a shared control plane, which runs what is deployed to it.

`config` reads its environment, and `assembly` puts a replica together and takes it through its
terms as leader. While another leads, `forwarding` sends that one the requests that need a
scheduler, and `relay` the connections of agents.
"""
