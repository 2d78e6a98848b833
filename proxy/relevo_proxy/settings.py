"""The `[record]` table of replay.toml."""

from msgspec import Struct


class RecordSettings(Struct, frozen=True, forbid_unknown_fields=True):
    keep_days: float | None = None
