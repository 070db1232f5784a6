"""What `judge` and `pairwise` share: the prompt, the call, and the reading of a reply."""

# A calibration is bound to this. Raise it with any change in this package that could change a verdict.
PROMPT_VERSION = 1

UNUSABLE_REPLY = "unusableReply"  # the label of an error that is the judge's own, unlike an outage
