"""EvalRuns, from their pinning to their GateResults."""
