"""Per-model parameter rules: the `[models."PATTERN"]` tables of replay.toml."""

from msgspec import Struct


class ModelRule(Struct, frozen=True, forbid_unknown_fields=True):
    drop: tuple[str, ...] = ()
