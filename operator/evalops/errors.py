"""The failures that reach users. Each message says where the fault is and what to do."""


class InputError(Exception):
    """A mistake in a manifest, a data file or an argument. Trying again cannot help."""


class UnavailableError(Exception):
    """A store, a cluster or the gateway cannot be used at the moment. Trying again may help."""


class MeasurementError(Exception):
    """One case could not be answered or judged. It becomes an `error` outcome, never a score."""


class FatalRunError(Exception):
    """No further case of the run could succeed, so the run stops."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
