"""The loop: event, engine, commit, dispatch."""
