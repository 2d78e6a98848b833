"""From the entries of log files to exchanges, with a count of what became of each entry."""

import hashlib
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from relevo.importers.calls import (
    UNKNOWN_MODEL,
    BadField,
    HttpCall,
    Json,
    LeftOut,
    LoggedCall,
    Origin,
    Reason,
    embedded,
    rebuild,
)
from relevo.importers.entries import Entry
from relevo.importers.logs import (
    batch,
    bedrock,
    chat,
    flows,
    har,
    langfuse,
    langsmith,
    litellm,
    spans,
)
from relevo.importers.logs.earlier import EarlierCopies
from relevo.traffic.forgotten import fingerprint
from relevo.traffic.rows import describe
from relevo.wording import counted, printable
from relevo_proxy.dialects import (
    DecodeError,
    decode_request,
    is_chat_call,
    read_reply,
    read_request,
)
from relevo_proxy.dialects.neutral import Media, Reply, Request
from relevo_proxy.providers import Provider, provider_for
from relevo_proxy.recording.credentials import without_credentials
from relevo_proxy.records import Exchange


class LogFormat(NamedTuple):
    name: str
    matches: Callable[[Json], bool]
    read: Callable[[Json], Iterator[HttpCall | LoggedCall]]


FORMATS = (
    LogFormat("HAR", har.matches, har.read),
    LogFormat("mitmproxy flows", flows.matches, flows.read),
    LogFormat("LiteLLM", litellm.matches, litellm.read),
    LogFormat("LangSmith", langsmith.matches, langsmith.read),
    LogFormat("Langfuse", langfuse.matches, langfuse.read),
    LogFormat("Bedrock", bedrock.matches, bedrock.read),
    LogFormat("OpenTelemetry", spans.matches, spans.read),
    LogFormat("batch JSONL", batch.matches, batch.read),
    LogFormat("chat JSONL", chat.matches, chat.read),
)

# Other tools' names for the built-in providers. None is a framework's name for itself.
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
_PROVIDERS_SHOWN = 5


def format_of(value: object) -> LogFormat | None:
    return next((f for f in FORMATS if isinstance(value, dict) and f.matches(value)), None)


def is_log_entry(value: Json, certain: bool = False) -> bool:
    """Tell whether an entry is a log's. If `certain`, ignore fields that a table may have too."""
    if certain:
        return langfuse.matches(value) or bedrock.matches(value) or bool(_inner_entries(value))
    return bool(format_of(value) or batch.is_half(value) or _inner_entries(value))


def is_trace_header(row: Sequence[str]) -> bool:
    """Tell whether a table's row is the header of spans or of LangSmith's runs."""
    columns = dict.fromkeys(row)
    return spans.matches(columns) or langsmith.matches(columns)


def _inner_entries(value: Any) -> list[Json]:
    """Return the entries inside one that only holds others, such as a whole trace."""
    if not isinstance(value, dict):
        return []
    if langsmith.matches(value):
        return langsmith.with_descendants(value) if value.get("child_runs") else []
    return langfuse.observations_of(value) or bedrock.cloudwatch_records(value)


def _is_billed_for_more(exchange: Exchange, request: Request, reply: Reply) -> bool:
    """Tell whether a call's input tokens are far more than its request could hold."""
    # A token is about four bytes. Providers add some of their own, above all to describe tools.
    most = len(exchange.request) + (700 if request.tools else 100)
    if not reply.usage or reply.usage.tokens.total_input <= most:
        return False
    return not any(isinstance(part, Media) for turn in request.messages for part in turn.parts)


class LogSummary(Struct):
    """What became of the logs' entries."""

    added: int = 0
    already_stored: int = 0
    read_anew: int = 0
    """Of those that were stored already, how many took the place of the copy that 0.1.0 made."""
    left_out: Counter[Reason] = msgspec.field(default_factory=Counter)
    faults: list[str] = []
    without_model: int = 0
    billed_for_more: int = 0
    unknown_providers: set[str] = set()

    def lines(self) -> Iterator[str]:
        known = f"; {self.already_stored:,} were there already" if self.already_stored else ""
        yield f"Added {counted(self.added, 'call')} to the store{known}."
        if self.read_anew:
            yield f"  {self.read_anew:,} of those now stand in place of the copies from 0.1.0."
        for reason, count in self.left_out.most_common():
            yield f"  Left out {count:,}: {reason.value}."
        if self.billed_for_more:
            yield (
                f"  {self.billed_for_more:,} were billed for far more input than the log holds, "
                "so they may lack a system prompt, tools or earlier messages."
            )
        if self.without_model:
            yield f"  {self.without_model:,} name no model, so replay them with --baseline MODEL."
        for name in sorted(self.unknown_providers)[:_PROVIDERS_SHOWN]:
            table = f"[providers.{printable(name)!r}]"
            yield f"  To replay the model they used, add {table} to replay.toml."
        if self.added:
            yield "See them with `replay traffic`, and make anonymized cases with `replay harvest`."


class LogReader:
    """Reads any number of log files."""

    def __init__(
        self,
        providers: Mapping[str, Provider],
        secret: bytes,
        stored: Container[str],
        provider: str | None = None,
        forgotten: Container[str] = (),
        earlier: EarlierCopies | None = None,
    ) -> None:
        self.summary = LogSummary()
        self._providers = providers
        self._hosts = {urlsplit(p.url).netloc: name for name, p in reversed([*providers.items()])}
        self._provider = provider
        self._secret = secret
        self._stored = stored
        self._forgotten = forgotten
        self._earlier = earlier
        self._seen: set[str] = set()
        self._repeats: Counter[tuple[Path, bytes]] = Counter()
        self._spans_seen: dict[tuple[str, str, int], str | None] = {}

    def exchanges(self, files: Iterable[tuple[Path, Iterable[Entry]]]) -> Iterator[Exchange]:
        """Yield the calls that the store does not hold yet."""
        halves = batch.Halves()
        for path, entries in files:
            for entry in entries:
                if batch.is_half(entry.value) and not format_of(entry.value):
                    halves.add(path, entry)
                else:
                    yield from self._read_entry(path, entry)
        for path, entry in halves.pairs():
            yield from self._read_entry(path, entry)
        if halves.unpaired:
            self.summary.left_out[Reason.HALF_A_BATCH] += halves.unpaired
        self.summary.faults += (
            f"{path}: {entry.where} has an id that more than one request or result uses. "
            "Import each batch's input and result files in a command of their own."
            for path, entry in halves.ambiguous
        )

    def _read_entry(self, path: Path, entry: Entry) -> Iterator[Exchange]:
        fault, log_format = entry.fault, format_of(entry.value)
        try:
            if inner := _inner_entries(entry.value):
                for number, value in enumerate(inner, 1):
                    yield from self._read_entry(path, entry.inner(number, value))
            elif log_format:
                for call in log_format.read(entry.value):
                    yield from self._read_call(path, call)
            else:
                fault = (
                    fault or "is in no format that can be imported; docs/importing.md lists them"
                )
        except LeftOut as left_out:
            self.summary.left_out[left_out.reason] += 1
        except BadField as error:
            fault = str(error)
        except DecodeError as error:
            fault = f"holds a request that cannot be read: {error}"
        except _ODD_SHAPE as error:
            # Only a KeyError is quoted: its text is a field that we asked for, not the log's data.
            is_missing = type(error) is KeyError
            fault = f"lacks the field {error}" if is_missing else "has a field of the wrong type"
            fault += f", for {log_format.name}" if log_format else ""
        if fault:
            self.summary.faults.append(f"{path}: {entry.where} {fault}.")

    def _read_call(self, path: Path, call: HttpCall | LoggedCall) -> Iterator[Exchange]:
        try:
            exchange, request, reply = self._exchange(path, call)
        except LeftOut as left_out:
            self.summary.left_out[left_out.reason] += 1
            return
        digest = self._digest(path, call.origin, exchange)
        exchange_id = f"log-{digest}"
        # 0.1.0 used the bare digest, which is still the same for a call that was read from HTTP.
        if exchange_id in self._forgotten or digest in self._forgotten:
            self.summary.left_out[Reason.FORGOTTEN] += 1
            return
        is_known = exchange_id in self._stored or digest in self._stored or digest in self._seen
        self._seen.add(digest)
        if is_known:
            self.summary.already_stored += 1
            if self._earlier:
                self._earlier.keep(digest)
        elif self._earlier and (copy := self._earlier.take(exchange, call.origin.start)):
            self.summary.already_stored += 1
            if (copy.request, copy.response) != (exchange.request, exchange.response):
                self.summary.read_anew += 1
                # It keeps the copy's id, by which cases and feedback refer to it.
                provider = self._provider or copy.provider
                yield replace(exchange, id=copy.id, at=copy.at, provider=provider)
        elif self._forgotten and self._fingerprint(exchange) in self._forgotten:
            self.summary.left_out[Reason.FORGOTTEN] += 1
        else:
            self.summary.added += 1
            self.summary.without_model += request.model == UNKNOWN_MODEL
            if isinstance(call, LoggedCall) and not call.is_body:
                self.summary.billed_for_more += _is_billed_for_more(exchange, request, reply)
            if exchange.provider not in self._providers and request.model != UNKNOWN_MODEL:
                self.summary.unknown_providers.add(exchange.provider)
            yield replace(exchange, id=exchange_id)

    def _fingerprint(self, exchange: Exchange) -> str:
        if exchange.latency_s is not None:
            return fingerprint(self._secret, exchange.at, exchange.latency_s)
        row = describe(exchange)[1]
        return fingerprint(
            self._secret, row.at, row.latency_s, row.header, row.response, row.answered
        )

    def _digest(self, path: Path, origin: Origin, exchange: Exchange) -> str:
        """Hash the call itself, so that overlapping exports add it once."""
        digest = hashlib.blake2b(key=self._secret, digest_size=12)
        digest.update(msgspec.msgpack.encode((origin.start, exchange.request, exchange.response)))
        same_calls = path, digest.digest()
        self._repeats[same_calls] += 1
        digest.update(b"%d" % self._repeats[same_calls])
        return digest.hexdigest()

    def _exchange(
        self, path: Path, given: HttpCall | LoggedCall
    ) -> tuple[Exchange, Request, Reply]:
        """Return a call as an exchange without an id, and its request and reply."""
        if isinstance(given, HttpCall):
            call = given
        else:
            call, request, reply = rebuild(given)
        origin, headers = call.origin, call.request_headers
        fields = asdict(call) | {
            "type": "exchange",
            "id": "",
            "at": origin.start or path.stat().st_mtime,
            "latency_s": origin.latency_s,
            "provider": "",
            "category": origin.category or headers.get("x-relevo-category"),
            "conversation": origin.conversation or headers.get("x-relevo-conversation"),
            "site": headers.get("x-relevo-site"),
        }
        # A field of the wrong type would make the stored record unreadable, so all are checked.
        exchange = without_credentials(msgspec.convert(fields, Exchange))
        if not is_chat_call(exchange):
            raise LeftOut(Reason.OTHER_API)
        if given is call:
            request, reply = decode_request(read_request(exchange)), read_reply(exchange)
        if exchange.status < 300 and reply.error and b'"error"' not in exchange.response:
            raise LeftOut(Reason.UNKNOWN_SHAPE)
        if self._is_logged_twice(origin, request, reply):
            raise LeftOut(Reason.DUPLICATE)
        provider = self._provider_of(origin, request.model, from_http=given is call)
        return replace(exchange, provider=provider), request, reply

    def _provider_of(self, origin: Origin, model: str, from_http: bool) -> str:
        host = (origin.host or "").removesuffix(":443")
        if found := self._provider or self._hosts.get(host):
            return found
        if host.startswith("bedrock-runtime"):
            return "bedrock"
        if from_http and (hostname := urlsplit(f"//{host}").hostname):
            return hostname
        name = (origin.provider or "").lower()
        if name not in _ALIASES and name not in self._providers:
            # Vercel's AI SDK adds the API, as in `openai.responses`.
            maker = name.partition(".")[0]
            name = maker if maker in _ALIASES or maker in self._providers else name
        return _ALIASES.get(name, name) or provider_for(model) or "imported"

    def _is_logged_twice(self, origin: Origin, request: Request, reply: Reply) -> bool:
        """Tell whether a call was read already, from a span around or inside this one.

        That happens when both a framework and the provider's SDK under it are instrumented.
        """
        if not origin.span:
            return False
        calls = [(call.name, embedded(call.arguments)) for call in reply.tool_calls]
        content = hash((request.last_user_text, reply.text, repr(calls)))
        own = [("span", origin.span), ("child of", origin.parent_span)]
        relatives = [("span", origin.parent_span), ("child of", origin.span)]
        if reply.id:
            own.append((f"response in {origin.trace}", reply.id))
            relatives.append(own[-1])
        earlier = {self._spans_seen.get((how, name, content)) for how, name in relatives if name}
        if earlier - {None, origin.span}:
            return True
        self._spans_seen |= {(how, name, content): origin.span for how, name in own if name}
        return False
