"""Giving work to agents, and hearing back from them."""
