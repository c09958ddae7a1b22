"""Turns the SDK's Dags into specs: plain data, which is all that the control plane knows."""

from dexaflow.runtime.describe.dag import describe_dag, warnings_of
from dexaflow.runtime.describe.digest import digest

__all__ = ["describe_dag", "digest", "warnings_of"]
