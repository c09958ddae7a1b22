"""OCI images of projects and of the server. Only `system_packages` need a container engine.

Import its modules only when an image is wanted, since the registry's client is slow to import.
"""
