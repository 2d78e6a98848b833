"""From log files to sealed exchanges."""

import hashlib
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from relevo.importers import batch, chat, flows, har, langfuse, litellm, otel
from relevo.importers.entries import Entry
from relevo.importers.logged import UNKNOWN_MODEL, BadField, Json, Logged, PassedOver
from relevo.wording import counted
from relevo_proxy.dialects import DecodeError, Untranslatable, decode_request, read_request
from relevo_proxy.providers import Provider, provider_for
from relevo_proxy.recording.credentials import without_credentials
from relevo_proxy.records import Exchange


class Format(NamedTuple):
    name: str
    matches: Callable[[Json], bool]
    read: Callable[[Json], Iterator[Logged]]


FORMATS = (
    Format("HAR", har.matches, har.read),
    Format("mitmproxy flows", flows.matches, flows.read),
    Format("LiteLLM", litellm.matches, litellm.read),
    Format("Langfuse", langfuse.matches, langfuse.read),
    Format("OpenTelemetry", otel.matches, otel.read),
    Format("batch JSONL", batch.matches, batch.read),
    Format("chat JSONL", chat.matches, chat.read),
)

# Other tools' names for the providers that are built in.
_ALIASES = {
    "gcp.gemini": "gemini",
    "gcp.gen_ai": "gemini",
    "mistral_ai": "mistral",
    "x_ai": "xai",
    "together_ai": "together",
    "fireworks_ai": "fireworks",
}
# What reading a foreign document by its usual shape raises, when it has another.
_ODD_SHAPE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


def format_of(value: object) -> Format | None:
    return next((f for f in FORMATS if isinstance(value, dict) and f.matches(value)), None)


class LogReader:
    """Reads any number of files, and keeps the tally of what became of their entries."""

    def __init__(
        self,
        providers: Mapping[str, Provider],
        secret: bytes,
        stored: Container[str],
        provider: str | None = None,
    ) -> None:
        self.already = 0
        self.faults: list[str] = []
        self.passed_over: Counter[str] = Counter()
        self.strange_providers: set[str] = set()
        self.without_model = 0
        self._providers = providers
        self._hosts = {urlsplit(p.url).netloc: name for name, p in providers.items()}
        self._provider = provider
        self._secret = secret
        self._stored = stored
        self._taken: set[str] = set()
        self._halves: dict[str, Json] = {}

    def exchanges(self, path: Path, entries: Iterable[Entry]) -> Iterator[Exchange]:
        """Those of the file's calls that the store does not hold yet."""
        repeats: Counter[bytes] = Counter()
        saved_at = path.stat().st_mtime
        for entry in entries:
            for logged, exchange in self._calls(path, entry, saved_at):
                # The id comes from the call itself, so overlapping exports add it once.
                digest = hashlib.blake2b(key=self._secret, digest_size=12)
                digest.update(
                    msgspec.msgpack.encode((logged.at, exchange.request, exchange.response))
                )
                repeats[digest.digest()] += 1
                digest.update(b"%d" % repeats[digest.digest()])
                name = digest.hexdigest()
                if name in self._stored or name in self._taken:
                    self.already += 1
                    continue
                self._taken.add(name)
                self.without_model += logged.model == UNKNOWN_MODEL
                if exchange.provider not in self._providers:
                    self.strange_providers.add(exchange.provider)
                yield msgspec.structs.replace(exchange, id=name)

    def finish(self) -> None:
        if self._halves:
            reason = "it is half of a batch; name the input and result files in one command"
            self.passed_over[reason] += len(self._halves)

    @property
    def added(self) -> int:
        return len(self._taken)

    def lines(self) -> Iterator[str]:
        known = f"; {self.already:,} were there already" if self.already else ""
        yield f"Sealed {counted(self.added, 'call')} into the store{known}."
        for reason, count in self.passed_over.most_common():
            yield f"  Passed over {count:,}: {reason}."
        if self.without_model:
            yield f"  {self.without_model:,} name no model, so replay them with --baseline MODEL."
        for name in sorted(self.strange_providers)[:5]:
            yield f"  To replay the model they used, add [providers.{name!r}] to replay.toml."
        if self.added:
            yield "See them with `replay traffic`, and make anonymized cases with `replay harvest`."

    def _calls(
        self, path: Path, entry: Entry, saved_at: float
    ) -> Iterator[tuple[Logged, Exchange]]:
        value, fault, known = entry.value, entry.fault, None
        try:
            if otel.is_export(value):
                for number, span in enumerate(otel.spans(value), 1):
                    yield from self._calls(
                        path, Entry(f"{entry.where}, span {number}", span), saved_at
                    )
                return
            if half := batch.half_of(value):
                value = self._halves.pop(half, {}) | value
                if batch.half_of(value):
                    self._halves[half] = value
                    return
            if known := format_of(value):
                for logged in known.read(value):
                    yield logged, self._exchange(logged, saved_at)
                return
            fault = fault or "is in no format that can be imported; docs/importing.md lists them"
        except PassedOver as reason:
            self.passed_over[str(reason)] += 1
        except BadField as error:
            fault = str(error)
        except (DecodeError, Untranslatable) as error:
            fault = f"holds a request that cannot be read: {error}"
        except _ODD_SHAPE as error:
            # Only a KeyError's text is surely one of our own field names, and none of the log's.
            field = (
                f"lacks the field {error}"
                if type(error) is KeyError
                else "has a field of the wrong type"
            )
            fault = f"{field}, for {known.name if known else 'OpenTelemetry'}"
        if fault:
            self.faults.append(f"{path}: {entry.where} {fault}.")

    def _exchange(self, logged: Logged, saved_at: float) -> Exchange:
        url = urlsplit(logged.url)
        named = self._hosts.get(url.netloc.removesuffix(":443")) or url.hostname or logged.provider
        headers = logged.request_headers
        fields = {
            "id": "",
            "at": logged.at or saved_at,
            "provider": self._provider
            or _ALIASES.get(named or "", named)
            or provider_for(logged.model)
            or "imported",
            "path": f"{url.path}?{url.query}" if url.query else url.path,
            "category": logged.category or headers.get("x-relevo-category"),
            "conversation": logged.conversation or headers.get("x-relevo-conversation"),
        }
        # A field of the wrong type would make the sealed record unreadable, so all are checked.
        checked = msgspec.convert(
            {"type": "exchange"} | msgspec.structs.asdict(logged) | fields, Exchange
        )
        exchange = without_credentials(checked)
        decode_request(read_request(exchange))
        return exchange
