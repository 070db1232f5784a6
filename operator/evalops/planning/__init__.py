"""Resolves what a run refers to, freezes it, and splits its cases into shards."""
