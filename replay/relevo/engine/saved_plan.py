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
    """The id of the run whose answers this run grades again. A regrading run calls no candidate."""
