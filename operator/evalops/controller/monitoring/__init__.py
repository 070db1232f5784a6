"""The operator's metrics and probes."""
