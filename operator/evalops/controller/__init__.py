"""The operator. kopf supplies watches; each object is then observed, decided on and acted on, level-triggered."""
