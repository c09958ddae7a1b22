"""OCI images of projects and of the server, made and pushed with no container engine.

Import its modules only when an image is wanted, since the registry's client is slow to import.
"""
