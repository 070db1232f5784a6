"""A pinned run from its first result to its statuses. The controller and the CLI share all of it."""
