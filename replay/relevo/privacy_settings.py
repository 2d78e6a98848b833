"""The `[privacy]` table of replay.toml."""

from msgspec import Struct


class PrivacySettings(Struct, frozen=True, forbid_unknown_fields=True):
    patterns: dict[str, str] = {}
    """Regular expressions of the user's own, by the name of what they find."""
    keys: tuple[str, ...] = ()
    """JSON keys whose values are always personal."""
    allow: tuple[str, ...] = ()
    """Values that are never replaced."""
    keep_media: bool = False
    """Harvest cases with images, audio or PDFs, though these cannot be anonymized."""
