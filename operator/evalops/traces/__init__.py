"""Production traces: read from OTLP, sampled, redacted, stored, and turned into cases."""
