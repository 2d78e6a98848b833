"""What a run compares, and the limits within which it works. Both are saved, for resuming."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

from msgspec import Meta, Struct

from relevo_proxy.dialects.rules import Effort

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]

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


class Limits(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """All that may change when a run is resumed or regraded."""

    judge: str | None = None
    allow_self_judge: bool = False
    budget: Annotated[float, Meta(ge=0, le=1e9)] = 5.0
    max_calls: Count | None = None
    concurrency: Annotated[int, Meta(ge=1, le=1000)] | None = None
    timeout: Seconds | None = None
    """Without one, a call is given up by how long its model's answers have taken."""
    retry_for: Seconds = 30.0
    embeddings: bool = True
    embedding_model: str | None = None
    cluster: str | None = None


class SavedPlan(Struct, frozen=True, kw_only=True):
    format: int = 1
    at: float
    commit: str | None
    experiment: Experiment
    limits: Limits
    regrades: str | None = None
    """The run whose answers these are. Such a run calls no candidate."""


Progress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]


class Display(Struct, frozen=True):
    """Where remarks and progress go: nowhere, unless a command says otherwise."""

    say: Callable[[str], None] = lambda _: None
    progress: Progress = lambda _: nullcontext(lambda done, total: None)
