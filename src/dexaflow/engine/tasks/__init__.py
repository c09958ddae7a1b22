"""What happens inside a run: when a task instance may start, and what follows when it ends."""
