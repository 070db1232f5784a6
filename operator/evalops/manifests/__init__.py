"""Manifests on disk, as `kubectl apply` would read them."""
