"""The typed values that all rooms share. Import them from their modules, which are cheap to load.

Three kinds: *specs* describe what a Dag file declares, and never change. *Records* are rows: the
store keeps each in a table with the same columns. *Messages* travel: commands and events to the
engine, `protocol` to and from agents, `sdk` to and from a task's process.

A few modules, such as `disk` and `garbage`, hold no types. Several layers above need them.
"""
