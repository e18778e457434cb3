"""The failures that a user can act on. Any other exception is a bug, and stops the process."""

import logging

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


class Complaint:
    """A trouble that lasts is logged once, and again only if it changes or comes back."""

    def __init__(self, log: logging.Logger) -> None:
        self._log, self._text = log, ""

    def make(self, text: str) -> None:
        if text != self._text:
            self._log.warning("%s", text)
        self._text = text

    def drop(self) -> None:
        self._text = ""
