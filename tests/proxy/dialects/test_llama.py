import json
import urllib.request

import pytest
from msgspec.structs import replace

from relevo_proxy.dialects import (
    decode_reply,
    decode_request,
    prepare,
    read_request,
    why_not_replayable,
)
from relevo_proxy.dialects.neutral import Media
from relevo_proxy.providers import Provider
from support.wire import DIALECTS, recorded, sample_request


@pytest.mark.llama
@pytest.mark.parametrize("target", ["openai-chat", "openai-responses", "anthropic"])
def test_llama_cpp_accepts_translations(llama, shared, target):
    provider = Provider(f"{llama('135M')}/v1", target)
    wires = [replace(sample_request(source), stream=source == "gemini") for source in DIALECTS]
    seen = set()
    for row, exchange in recorded(shared):
        if row["dialect"] in ("other", target) or len(exchange.request) > 1500:
            continue
        request = decode_request(wire := read_request(exchange))
        has_media = any(isinstance(p, Media) for m in request.messages for p in m.parts)
        kind = (wire.dialect, len(request.messages) > 2, request.output_schema is not None)
        if not (kind in seen or has_media or why_not_replayable(request) or row["status"] != 200):
            seen.add(kind)
            wires.append(wire)
    for wire in wires:
        prepared = prepare(wire, "local", provider, "smol-135M", parameters={"max_tokens": 2})
        call = urllib.request.Request(
            prepared.url, json.dumps(prepared.body).encode(), prepared.headers
        )
        with urllib.request.urlopen(call) as response:
            reply = decode_reply(target, response.read(), response.headers["content-type"])
        assert reply.finish in ("stop", "length", "tool_calls") and reply.usage.tokens.output
