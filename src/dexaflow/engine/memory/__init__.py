"""What the engine holds between events, indexed so that no step has to search: the `World`."""
