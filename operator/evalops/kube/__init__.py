"""The Kubernetes client that the controller, the gateway and the CLI share."""
