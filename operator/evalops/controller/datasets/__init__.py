"""Datasets, and where their rows come from."""
