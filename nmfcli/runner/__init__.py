"""From an experiment to tasks, workers and the result store."""
