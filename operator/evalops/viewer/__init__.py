"""The local web page over a store: `evalops view`."""
