"""From figures to a verdict. No I/O."""
