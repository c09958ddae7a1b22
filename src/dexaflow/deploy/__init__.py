"""Bundles and images."""
