"""All that follows from a Dag's shape alone, worked out once for each version."""

from dexaflow.engine.graph.build import Graph
from dexaflow.engine.graph.node import Node, Relation

__all__ = ["Graph", "Node", "Relation"]
