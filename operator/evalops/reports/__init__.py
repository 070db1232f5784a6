"""Runs and their results, laid out for people and for programs."""
