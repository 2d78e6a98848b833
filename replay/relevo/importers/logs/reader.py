"""Turns the entries of log files into exchanges, and counts what became of each entry."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from relevo.batching import batches
from relevo.importers.calls import (
    UNKNOWN_MODEL,
    BadField,
    HttpCall,
    Json,
    LeftOut,
    LoggedCall,
    Note,
    Reason,
)
from relevo.importers.calls.logged import Rebuilt
from relevo.importers.calls.wholeness import is_billed_for_more
from relevo.importers.entries import Entry, is_empty_log
from relevo.importers.logs import batch, langsmith
from relevo.importers.logs.formats import LANGSMITH, LogFormat, formatted_entries
from relevo.importers.logs.records import lacks_texts
from relevo.importers.logs.summary import LogSummary
from relevo.importers.logs.traces import Traces
from relevo_proxy.dialects import (
    DecodeError,
    decode_request,
    decompress,
    is_chat_call,
    read_reply,
    read_request,
)
from relevo_proxy.providers import Provider, provider_for
from relevo_proxy.recording.credentials import without_credentials
from relevo_proxy.records import Exchange

if TYPE_CHECKING:
    from relevo.importers.logs.earlier import EarlierCalls

T = TypeVar("T")

# Other tools' names for the built-in providers. Those that map to None name a framework instead.
_ALIASES = {
    **dict.fromkeys(("google", "gcp.gemini", "gcp.gen_ai", "google_genai"), "gemini"),
    **dict.fromkeys(("aws", "aws.bedrock", "amazon_bedrock", "amazon-bedrock"), "bedrock"),
    **dict.fromkeys(("mistral_ai", "mistralai"), "mistral"),
    **dict.fromkeys(("gcp.vertex.agent", "langchain", "strands-agents")),
    "bedrock_converse": "bedrock",
    "x_ai": "xai",
    "together_ai": "together",
    "fireworks_ai": "fireworks",
}
# A reader raises one of these when a log entry does not have the shape that it expects.
_ODD_SHAPE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
_NOT_READ = (LeftOut, BadField, *_ODD_SHAPE)
_CALLS_AHEAD = 200
_RUN_BYTES = 2**16


class _Place(Struct, frozen=True):
    path: Path
    where: str
    log_format: str = ""
    size: int = 0


_Placed = TypeVar("_Placed", bound=tuple[_Place, *tuple[Any, ...]])


def _held_back(items: Iterable[T], waits: Callable[[T], object]) -> Iterator[T]:
    """Delay each item for which `waits` is true, until `_CALLS_AHEAD` more such items were read."""
    waiting: deque[T] = deque()
    for item in items:
        if not waits(item):
            yield item
            continue
        waiting.append(item)
        if len(waiting) > _CALLS_AHEAD:
            yield waiting.popleft()
    yield from waiting


def _in_runs(items: Iterable[_Placed]) -> Iterator[_Placed]:
    """Produce small items many at a time, which keeps a stage's code in the processor's caches."""
    return chain.from_iterable(batches(items, lambda item: item[0].size, _RUN_BYTES))


class LogReader:
    """Reads any number of log files."""

    def __init__(
        self,
        providers: Mapping[str, Provider],
        secret: bytes,
        earlier: "EarlierCalls | None" = None,
        provider: str | None = None,
        trust_prompts: bool = False,
    ) -> None:
        self.summary = LogSummary()
        self._providers = providers
        self._hosts = {urlsplit(p.url).netloc: name for name, p in reversed([*providers.items()])}
        self._provider = provider
        self._hash = hashlib.blake2b(key=secret, digest_size=12)
        self._earlier = earlier
        self._trust_prompts = trust_prompts
        self._traces = Traces()
        self._seen: set[str] = set()
        self._repeats: dict[tuple[str, bytes], int] = {}
        self._lost: dict[int, Reason] = {}
        self._provider_of = cache(self._find_provider)

    def exchanges(self, files: Iterable[tuple[Path, Iterable[Entry]]]) -> Iterator[Exchange]:
        """Yield the calls that the store does not hold yet."""
        # Later entries can change how a call is read, so there are two delays. Before it is
        # rebuilt, a call waits for its agent's span, which ends and is logged after it. Before it
        # is stored, it waits for a related call that may show that its tools or schema were lost.
        calls = _held_back(self._calls(files), lambda found: found[1].origin.span)
        whole = _held_back(self._rebuilt(_in_runs(calls)), lambda found: found[1].group_keys)
        for place, rebuilt in _in_runs(whole):
            try:
                if exchange := self._if_new(place.path, rebuilt):
                    yield exchange
            except _NOT_READ as error:
                self._count(place, error)

    def _calls(
        self, files: Iterable[tuple[Path, Iterable[Entry]]]
    ) -> Iterator[tuple[_Place, HttpCall | LoggedCall]]:
        without_messages = []
        for place, log_format, value in _in_runs(self._entries(files)):
            try:
                for call in log_format.read(value):
                    self._traces.add(call)
                    if isinstance(call, Note):
                        self.summary.left_out[Reason.NOT_A_CALL] += 1
                    elif isinstance(call, LoggedCall) and lacks_texts(call):
                        without_messages.append((place, call))
                    else:
                        yield place, call
            except _NOT_READ as error:
                self._count(place, error)
        # These come last, because their messages may be in log records in any of the files.
        yield from without_messages

    def _entries(
        self, files: Iterable[tuple[Path, Iterable[Entry]]]
    ) -> Iterator[tuple[_Place, LogFormat, Json]]:
        """Yield each entry with its format, after joining those that were logged in two halves."""
        runs: langsmith.Halves[_Place] = langsmith.Halves()
        for path, entry in batch.with_halves_joined(files, self.summary):
            found = formatted_entries(entry.value)
            if not found and not is_empty_log(entry):
                fault = "is in no format that can be imported; docs/importing.md lists them"
                self._count(_Place(path, entry.where), BadField(entry.fault or fault))
            for number, (log_format, value) in enumerate(found, 1):
                where = f"{entry.where}, item {number}" if len(found) > 1 else entry.where
                place = _Place(path, where, log_format.name, entry.size // len(found))
                if whole := runs.joined(place, value) if log_format is LANGSMITH else value:
                    yield place, log_format, whole
        yield from ((place, LANGSMITH, half) for place, half in runs.waiting.values())

    def _rebuilt(
        self, calls: Iterable[tuple[_Place, HttpCall | LoggedCall]]
    ) -> Iterator[tuple[_Place, Rebuilt]]:
        for place, call in calls:
            try:
                if isinstance(call, HttpCall):
                    yield place, _from_http(call)
                else:
                    yield place, self._traces.rebuild(call)
            except _NOT_READ as error:
                self._count(place, error)

    def _count(self, place: _Place, error: Exception) -> None:
        if isinstance(error, LeftOut):
            self.summary.left_out[error.reason] += 1
            if error.group_key:
                self._lost[error.group_key] = error.reason
            return
        if isinstance(error, BadField):
            fault = str(error)
        elif isinstance(error, DecodeError):
            fault = f"holds a request that cannot be read: {error}"
        elif type(error) is KeyError:
            # A KeyError names a field that the reader looked up, so it quotes none of the log's
            # data.
            fault = f"lacks the field {error}, for {place.log_format}"
        else:
            fault = f"has a field of the wrong type, for {place.log_format}"
        self.summary.faults.append(f"{place.path}: {place.where} {fault}.")

    def _if_new(self, path: Path, rebuilt: Rebuilt) -> Exchange | None:
        """Return a call as an exchange to store, or None if an identical one is already stored."""
        call, summary, model = rebuilt.call, self.summary, rebuilt.wire.model
        origin = call.origin
        if self._traces.is_wrapper(rebuilt):
            raise LeftOut(Reason.NOT_A_CALL)
        for key in rebuilt.group_keys:
            if key in self._lost:
                raise LeftOut(self._lost[key])
        if self._traces.is_logged_twice(rebuilt):
            raise LeftOut(Reason.DUPLICATE)
        is_suspect = rebuilt.is_unsure or is_billed_for_more(rebuilt)
        exchange = _exchange(
            call,
            at=origin.start or path.stat().st_mtime,
            provider=self._provider_of(origin.host, origin.provider, model, rebuilt.is_from_http),
            incomplete=is_suspect and not self._trust_prompts,
        )
        exchange = replace(exchange, id=f"log-{self._digest(path, origin.start, exchange)}")
        if exchange.id in self._seen:
            summary.already_stored += 1
            return None
        self._seen.add(exchange.id)
        if self._earlier and (copy := self._earlier.copy_of(exchange, rebuilt, is_suspect)):
            summary.already_stored += 1
            if copy is exchange or _reading(copy) == _reading(exchange):
                return None
            summary.read_anew += 1
            summary.count_incomplete(exchange.incomplete, rebuilt.is_unsure)
            # It keeps the copy's id, by which cases and feedback refer to it.
            return replace(
                exchange, id=copy.id, at=copy.at, provider=self._provider or copy.provider
            )
        summary.added += 1
        summary.count_incomplete(exchange.incomplete, rebuilt.is_unsure)
        summary.with_some_settings += not (rebuilt.has_all_settings or exchange.incomplete)
        summary.without_model += model == UNKNOWN_MODEL
        if exchange.provider not in self._providers and model != UNKNOWN_MODEL:
            summary.unknown_providers.add(exchange.provider)
        return exchange

    def _digest(self, path: Path, start: float | None, exchange: Exchange) -> str:
        """Compute a call's id from its time and bodies, so that overlapping exports add it once.

        Identical calls within one file are real repeats, so each gets an id of its own.
        """
        digest = self._hash.copy()
        digest.update(msgspec.msgpack.encode((start, exchange.request, exchange.response)))
        same_calls = str(path), digest.digest()
        self._repeats[same_calls] = count = self._repeats.get(same_calls, 0) + 1
        digest.update(b"%d" % count)
        return digest.hexdigest()

    def _find_provider(self, host: str | None, name: str | None, model: str, is_http: bool) -> str:
        host, name = (host or "").removesuffix(":443"), (name or "").lower()
        if found := self._provider or self._hosts.get(host):
            return found
        if host.startswith("bedrock-runtime"):
            return "bedrock"
        if is_http and (hostname := urlsplit(f"//{host}").hostname):
            return hostname
        if name not in _ALIASES and name not in self._providers:
            # Vercel's AI SDK adds the API, as in `openai.responses`.
            maker = name.partition(".")[0]
            name = maker if maker in _ALIASES or maker in self._providers else name
        return _ALIASES.get(name, name) or provider_for(model) or "imported"


def _reading(exchange: Exchange) -> tuple[bytes, bytes, bool]:
    """Return the parts of a call that a new import of the same log can change."""
    return exchange.request, exchange.response, exchange.incomplete


def _exchange(call: HttpCall, *, at: float, provider: str, incomplete: bool) -> Exchange:
    """Make an exchange without an id, and without credentials."""
    origin, headers = call.origin, call.request_headers
    fields = {
        "type": "exchange",
        "id": "",
        "at": at,
        "provider": provider,
        "path": call.path,
        "request_headers": headers,
        "request": call.request,
        "status": call.status,
        "response_headers": call.response_headers,
        "response": call.response,
        "latency_s": origin.latency_s,
        "category": origin.category or headers.get("x-relevo-category"),
        "conversation": origin.conversation or headers.get("x-relevo-conversation"),
        "site": headers.get("x-relevo-site"),
        "incomplete": incomplete,
    }
    # A field of the wrong type would make the stored record unreadable, so all are checked.
    return without_credentials(msgspec.convert(fields, Exchange))


def _from_http(call: HttpCall) -> Rebuilt:
    """Decode a captured HTTP call. Raise `LeftOut` if it is not a readable chat call."""
    exchange = _exchange(call, at=0, provider="", incomplete=False)
    if not is_chat_call(exchange):
        raise LeftOut(Reason.OTHER_API)
    wire, reply = read_request(exchange), read_reply(exchange)
    decode_request(wire)
    if exchange.status < 300 and reply.error:
        body = decompress(exchange.response, exchange.response_headers.get("content-encoding", ""))
        if b'"error"' not in body:
            raise LeftOut(Reason.UNKNOWN_SHAPE)
    return Rebuilt(call, wire, reply, is_from_http=True)
