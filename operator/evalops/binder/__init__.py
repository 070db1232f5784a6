"""The evidence binder: all that a verdict rests on, in a folder that can be checked offline."""
