"""The project folder and its replay.toml."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self, TypeVar, get_args
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from relevo.formats import read_text
from relevo.privacy_settings import PrivacySettings
from relevo.wording import did_you_mean
from relevo_proxy.dialects.rules import ModelRule
from relevo_proxy.errors import UserError
from relevo_proxy.providers import BUILT_IN, DialectName, Provider
from relevo_proxy.settings import RecordSettings

CONFIG_NAME = "replay.toml"

T = TypeVar("T", bound=Struct)
Usd = Annotated[float, Meta(ge=0)]


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """A model's prices in USD per million tokens.

    `cache_read` and `cache_write` default to `input`. `cache_write_long` defaults to `cache_write`,
    but to at least twice `input` if `cache_write` is above `input`.
    """

    input: Usd
    output: Usd
    cache_read: Usd | None = None
    cache_write: Usd | None = None
    cache_write_long: Usd | None = None
    """For cache entries that last an hour or more."""


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    evals: str = "evals"
    """The folder of suites, which may lie outside the repository."""
    stores: tuple[str, ...] = ()
    """The folders of other proxies' stores, which are read together with the project's own."""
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
        """Load the project from the nearest replay.toml at or above `start`.

        If there is none, `start` is the root and the settings are the defaults.
        """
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
        """Return the folder of local state, which may not exist yet."""
        return self.root / ".relevo"

    @property
    def stores(self) -> list[Path]:
        """List every store to read. The first is the one that this project writes."""
        others = (self.root / Path(store).expanduser() for store in self.config.stores)
        return [self.state / "store", *others]

    def state_folder(self, name: str) -> Path:
        """Return a subfolder of the local state, creating it as private and ignored by git."""
        self.state.mkdir(mode=0o700, exist_ok=True)
        ignore = self.state / ".gitignore"
        if not ignore.exists():
            ignore.write_text("*\n")
        (self.state / name).mkdir(mode=0o700, exist_ok=True)
        return self.state / name


def _read_config(path: Path) -> Config:
    try:
        tables = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    # msgspec's errors leave out a table's name, so the named tables are checked one by one first.
    for section, kind in (("providers", Provider), ("prices", Price), ("models", ModelRule)):
        if isinstance(tables.get(section), dict):
            for name, table in tables[section].items():
                _convert(table, kind, f"{path}: {section}.{name}")
    for section, settings in (("record", RecordSettings), ("privacy", PrivacySettings)):
        _convert(tables.get(section, {}), settings, f"{path}: {section}")
    config = _convert(tables, Config, str(path))
    for name, provider in config.providers.items():
        if fault := _provider_fault(name, provider):
            raise UserError(f"{path}: providers.{name}: {fault}.")
    return config


def _convert(table: object, kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        fix = "docs/configuration.md lists every setting."
        if unknown := re.search("unknown field `(.+?)`", str(error)):
            fix = did_you_mean(unknown[1], kind.__struct_fields__)
        elif str(error).endswith("`$.dialect`"):
            fix = f"Use one of: {', '.join(get_args(DialectName))}."
        raise UserError(f"{where}: {str(error).replace('`$.', '`')}. {fix}") from None


def _provider_fault(name: str, provider: Provider) -> str | None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        return "write its name with letters, digits, '-' or '_'"
    if provider.key_env and not re.fullmatch(r"[A-Za-z_]\w*", provider.key_env):
        return "key_env is the name of a variable, such as LOCAL_API_KEY, and never the key"
    with suppress(ValueError):
        url = urlsplit(provider.url)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return None
    return "url must start with https:// or http://, then a host and any port"
