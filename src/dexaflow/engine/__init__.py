"""Decides what happens next, with no I/O and no clock."""
