"""The `evalops` command, also installed as `kubectl evalops`."""
