"""The plan that is saved with a run, for resuming it."""

from msgspec import Struct

from relevo.options import Experiment, Limits
from relevo.runs.model import FORMAT


class SavedPlan(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    at: float
    commit: str | None
    experiment: Experiment
    limits: Limits
    regrades: str | None = None
    """The run whose answers these are. Such a run calls no candidate."""
