"""Bundles: a project as one immutable, content-addressed file.

`selection` finds the projects that a command names, and `contents` the files that travel with
each. `bundle` gives them a digest and packs them, and `unpacking` checks and opens what a server
is sent. `changes` says how two versions differ. Nothing is imported here, so that commands which
need only a part start quickly.
"""
