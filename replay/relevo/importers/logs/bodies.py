"""Uses a request's own body, which the hook in docs/importing.md puts on a call's span."""

from collections.abc import Iterable

from msgspec.structs import replace

from relevo.importers.calls import LeftOut, LoggedCall
from relevo.importers.calls.parameters import gather, read_settings, with_prompt
from relevo.importers.calls.prompts import split_input
from relevo.importers.calls.values import parsed, text_in
from relevo.importers.logs.attributes import Attributes
from relevo_proxy.dialects import decode_request, dialect_of
from relevo_proxy.dialects.neutral import Message, Request, Text, ToolResult, WireRequest


def with_request_body(call: LoggedCall, attributes: Attributes) -> LoggedCall:
    """Prefer the body on a span to the tracer's messages, unless it may be another call's.

    The hook picks the wrong span if one is open while another call's request is sent. Such calls
    often share their question, so all else that the tracer logged must agree with the body too.
    """
    body = attributes.facts.get("body")
    dialect = dialect_of(str(attributes.get("url.path"))) if body else None
    if not dialect or not isinstance(body := parsed(body), dict):
        return call
    # A tracer may drop a prefix such as `openai/` from the model's name.
    if "model" in body and not str(body["model"]).endswith(str(attributes.facts.get("model", ""))):
        return call
    sent = decode_request(WireRequest(dialect=dialect, model="", body=body))
    # Tracers lose some messages of a history, but not the system prompt or the question.
    asked = [message for message in sent.messages if message.role == "user"][-1:]
    required = [*asked, *(message for message in sent.messages if message.role == "system")]
    if traced := _as_traced(call):
        if not _holds(body, traced.messages) or _settings_differ(traced, sent):
            return call
        # The steps of an agent's turn differ only in how they end.
        required += sent.messages[-1:]
    if not asked or not _holds([call.inputs, call.parameters], required):
        return call
    return replace(call, inputs=[body], dialect=dialect, is_body=True, lacks=None)


def _as_traced(call: LoggedCall) -> Request | None:
    """Read the tracer's copy of the request. Return None if it is known to lack something."""
    if call.lacks:
        return None
    try:
        prompt, beside = split_input(parsed(next(filter(None, call.inputs), None)))
        return with_prompt(read_settings("", gather(call.parameters, beside)), prompt)
    except LeftOut:
        return None


def _holds(value: object, messages: Iterable[Message]) -> bool:
    """Tell whether a logged value holds every text of the messages and of their tool results."""
    held = text_in(value)
    parts = [part for message in messages for part in message.parts]
    parts += [inner for part in parts if isinstance(part, ToolResult) for inner in part.parts]
    return all(text_in(part.text) in held for part in parts if isinstance(part, Text))


def _settings_differ(traced: Request, sent: Request) -> bool:
    pairs = ((traced.temperature, sent.temperature), (traced.max_tokens, sent.max_tokens))
    return any(None not in pair and pair[0] != pair[1] for pair in pairs)
