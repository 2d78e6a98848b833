"""LiteLLM's standard logging payload (S3, GCS, callbacks) and its spend logs."""

from collections.abc import Iterator

from relevo.importers.logged import Json, Logged, PassedOver, embedded, from_bodies, timing

# What LiteLLM adds to a request for its own use, and no provider takes.
_OWN = (
    "metadata",
    "litellm_",
    "api_",
    "extra_",
    "max_retries",
    "num_retries",
    "timeout",
    "proxy_server_request",
    "secret_fields",
    "mock_",
)


def matches(entry: Json) -> bool:
    return "call_type" in entry and "startTime" in entry


def read(entry: Json) -> Iterator[Logged]:
    if str(entry.get("cache_hit")).lower() == "true":
        raise PassedOver("it was answered from LiteLLM's cache")
    if entry.get("status") == "failure":
        raise PassedOver("it failed, and the log has no response")
    sent = embedded(entry.get("proxy_server_request")) or embedded(entry.get("model_parameters"))
    request = {
        key: value
        for key, value in (sent or {}).items()
        if value is not None and not key.startswith(_OWN)
    }
    messages, response = embedded(entry.get("messages")), embedded(entry.get("response"))
    if messages and "input" not in request:
        request["input" if "responses" in entry["call_type"] else "messages"] = messages
    if not isinstance(response, dict) or not response or "redacted-by-litellm" in str(messages):
        raise PassedOver("it was logged without its messages")
    if isinstance(request.get("messages"), str):
        raise PassedOver("it is not a chat call")
    provider = entry.get("custom_llm_provider") or None
    request["model"] = entry["model"].removeprefix(f"{provider}/")
    yield from_bodies(
        request,
        response,
        provider=provider,
        conversation=entry.get("session_id") or None,
        **timing(entry["startTime"], entry.get("endTime")),
    )
