"""People's review of a run: what they are asked, whose labels count, and what those settle."""
