"""Where an execution runs."""
