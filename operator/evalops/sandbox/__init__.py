"""Runs scripts and generated code confined. Callers use `evalops.sandbox.client`.

This file imports nothing: whatever the server loads makes the fork of every job slower.
"""
