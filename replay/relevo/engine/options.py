"""What a run compares, and the plan that is saved for resuming it."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from relevo.client import Limits
from relevo.runs.model import FORMAT
from relevo_proxy.dialects.rules import Effort

RECORDED = "recorded"


class Experiment(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each combination of a model, a prompt and an effort is one candidate."""

    against: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()
    efforts: tuple[Effort, ...] = ()
    parameters: dict[str, Any] = {}
    baseline: str | None = None
    baseline_prompt: str | None = None
    baseline_effort: Effort | None = None
    baseline_parameters: dict[str, Any] = {}
    baseline_rev: str | None = None
    baseline_run: str | None = None
    suites: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    repeat: Annotated[int, Meta(ge=1, le=1000)] = 1

    @property
    def varies(self) -> bool:
        """Something other than the model sets the sides apart."""
        candidate = (self.prompts, self.efforts, self.parameters)
        baseline = (self.baseline_prompt, self.baseline_effort, self.baseline_parameters)
        return any((*candidate, *baseline, self.baseline_rev, self.baseline_run))


class SavedPlan(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    at: float
    commit: str | None
    experiment: Experiment
    limits: Limits
    regrades: str | None = None
    """The run whose answers these are. Such a run calls no candidate."""
