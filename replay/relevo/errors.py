"""The ways in which a run ends with no report, through no fault of its input."""

from relevo_proxy.errors import UserError


class Incomplete(UserError):
    """A provider could not be reached at all. What was paid for is kept. The exit status is 3."""


class NothingToCompare(UserError):
    """No prompt differs from the revision's, so both sides are the same. The exit status is 0."""
