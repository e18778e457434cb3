"""The failures that a user can act on. Any other exception is a bug, and stops the process."""

REASONS = ("not-json", "invalid", "too-large")


class CopytasterError(Exception):
    """Something the user can put right. The message is one line that names the cause."""


class BadRecord(CopytasterError):
    """A record or row that can never be used as it is. `reason` is one of REASONS."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Unavailable(CopytasterError):
    """Kafka or Redis did not answer. A running service backs off; a starting one exits."""
