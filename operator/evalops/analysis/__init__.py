"""From results to figures: rates, intervals, slices and the comparison with a baseline. No I/O."""
