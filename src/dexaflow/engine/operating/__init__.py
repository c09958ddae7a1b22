"""What people do to runs and pools: clear, mark, annotate, and ask why something waits."""
