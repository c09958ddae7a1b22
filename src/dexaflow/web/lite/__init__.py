"""Lite: the scheduler, an agent, the API, the UI and the editor for one workspace, in one command.

`launch` claims the workspace and the port, and starts the agent. `assembly` then puts the rest
together, and takes it apart. `maintenance` has what is done to its state from outside: a new
password, a backup and a restore.
"""
