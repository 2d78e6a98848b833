"""The limits within which a run works. They are saved with it, for resuming."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class Limits(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """All that may change when a run is resumed or regraded."""

    judge: str | None = None
    allow_self_judge: bool = False
    budget: Annotated[float, Meta(ge=0, le=1e9)] = 5.0
    max_calls: Count | None = None
    concurrency: Annotated[int, Meta(ge=1, le=1000)] | None = None
    timeout: Seconds | None = None
    """How long an attempt may go without receiving a byte."""
    retry_for: Seconds = 30.0
    embeddings: bool = True
    embedding_model: str | None = None
    cluster: str | None = None
