"""Turns the SDK's Dags into specs: plain data, which is all that the control plane knows."""

from dexaflow.model.digest import digest
from dexaflow.runtime.describe.dag import describe_dag, warnings_of

__all__ = ["describe_dag", "digest", "warnings_of"]
