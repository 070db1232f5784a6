"""Bounded processes for heavy work, and for all that runs a tenant's expressions."""
