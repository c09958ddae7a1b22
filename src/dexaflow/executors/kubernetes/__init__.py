"""Agents in warm pods: a pool for each codebase, whose image holds its code.

Only `options` is cheap to import. The rest brings in the Kubernetes client.
"""
