"""The typed values that all rooms share."""
