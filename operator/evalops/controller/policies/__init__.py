"""EvalPolicies, and what they demand."""
