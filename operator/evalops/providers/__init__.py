"""Clients of models and services, with retries and rate limits."""
