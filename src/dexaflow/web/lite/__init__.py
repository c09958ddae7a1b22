"""Lite: the scheduler, an agent, the API, the UI and the editor for one workspace, in one command.

`assembly` puts them together and takes them apart. `upkeep` has what is done to its state from
outside: a new password, a backup and a restore.
"""
