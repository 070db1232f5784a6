"""The Jobs that the operator makes, their isolation, and what keeps their pods from working."""
