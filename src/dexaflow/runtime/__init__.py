"""Everything that runs users' code."""
