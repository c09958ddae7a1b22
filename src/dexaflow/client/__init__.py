"""Targets, credentials and the REST client."""
