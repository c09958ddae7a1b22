"""Knows the user's files, and never imports a Dag."""
