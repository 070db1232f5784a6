"""promptfoo's tests as cases that carry their own checks."""
