"""Runs shards. It imports neither kopf, kubernetes nor boto3, so a pod starts fast."""
