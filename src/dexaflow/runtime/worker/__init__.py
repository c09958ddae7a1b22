"""The life of a process that runs users' code for an agent.

It is spawned and imports Airflow (`boot`, `warm_up`), and then obeys orders (`life`). One order
makes it a template (`forking`), each of whose forks goes on obeying orders on a socket of its own.
A fork that has imported a Dag file can become a template in turn, if no task could tell (`purity`,
`entropy`). `wire` and `logs` are its two channels to the agent.
"""
