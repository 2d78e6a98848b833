"""The project folder and its replay.toml."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from relevo_proxy.anonymize.settings import PrivacySettings
from relevo_proxy.dialects.rules import ModelRule
from relevo_proxy.errors import UserError
from relevo_proxy.providers import BUILT_IN, Provider
from relevo_proxy.settings import RecordSettings

CONFIG_NAME = "replay.toml"

Usd = Annotated[float, Meta(ge=0)]


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """USD per million tokens. Cached tokens cost the same as input unless priced."""

    input: Usd
    output: Usd
    cache_read: Usd | None = None
    cache_write: Usd | None = None


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    evals: str = "evals"
    """The folder of suites, which may lie outside the repository."""
    stores: tuple[str, ...] = ()
    """Other recorders' stores, read as one with the project's own."""
    providers: dict[str, Provider] = {}
    prices: dict[str, Price] = {}
    models: dict[str, ModelRule] = {}
    record: RecordSettings = RecordSettings()
    privacy: PrivacySettings = msgspec.field(default_factory=PrivacySettings)


class Project(Struct, frozen=True):
    root: Path
    config: Config

    @classmethod
    def find(cls, start: Path | None = None) -> Self:
        """The nearest folder, upwards, that holds replay.toml; without one, `start` itself."""
        start = (start or Path.cwd()).resolve()
        for folder in (start, *start.parents):
            if (folder / CONFIG_NAME).is_file():
                return cls(folder, _read_config(folder / CONFIG_NAME))
        return cls(start, Config())

    @property
    def providers(self) -> dict[str, Provider]:
        return {**BUILT_IN, **self.config.providers}

    @property
    def evals(self) -> Path:
        return self.root / Path(self.config.evals).expanduser()

    @property
    def state(self) -> Path:
        """The folder of local state, which may not exist yet."""
        return self.root / ".relevo"

    @property
    def stores(self) -> list[Path]:
        """Every store to read. The first is the one that this project writes."""
        others = (self.root / Path(store).expanduser() for store in self.config.stores)
        return [self.state / "store", *others]

    def state_folder(self, name: str) -> Path:
        """A folder of local state, made private and ignored by git on first use."""
        self.state.mkdir(mode=0o700, exist_ok=True)
        ignore = self.state / ".gitignore"
        if not ignore.exists():
            ignore.write_text("*\n")
        (self.state / name).mkdir(mode=0o700, exist_ok=True)
        return self.state / name


def _read_config(path: Path) -> Config:
    try:
        config = msgspec.toml.decode(path.read_text("utf-8-sig"), type=Config)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(
            f"{path}: {error}. Correct it; docs/configuration.md lists every setting."
        ) from None
    for name, provider in config.providers.items():
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
            raise UserError(f"{path}: name provider {name!r} with letters, digits, '-' or '_'.")
        url = urlsplit(provider.url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise UserError(f"{path}: providers.{name}.url must start with https:// or http://.")
    return config
