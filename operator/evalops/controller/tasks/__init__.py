"""EvalTasks."""
