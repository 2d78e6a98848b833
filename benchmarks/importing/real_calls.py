"""Send real recorded calls through each tool, import its log, and compare each with the original.

The provider on loopback gives each call its real response, so the tools see real shapes.
"""

import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.harness import print_table, shared_data
from benchmarks.importing import shop
from benchmarks.importing.instrumented import python_for
from relevo.importers.calls import HttpCall, Origin, embedded
from relevo.importers.calls.logged import Rebuilt
from relevo.importers.calls.wholeness import is_billed_for_more
from relevo.importers.logs.reader import LogReader
from relevo.importers.run import open_source
from relevo.importers.tables.columns import Columns
from relevo_proxy.dialects import (
    decode_reply,
    decode_request,
    read_reply,
    read_request,
    why_not_replayable,
)
from relevo_proxy.dialects.neutral import (
    Media,
    Reply,
    Request,
    Text,
    ToolCall,
    ToolResult,
    WireRequest,
)
from relevo_proxy.providers import BUILT_IN

WITH_SPANS = ("openinference", "opentelemetry", "openllmetry", "openllmetry-indexed", "langfuse")
TOOLS = ("litellm-logging", "langsmith", *WITH_SPANS)
# Each tool that writes spans runs again with its attributes cut to this many characters.
LENGTH_LIMIT = 256
DIALECTS = ("openai-chat", "openai-responses", "anthropic")
CONTENT = ("prompt", "tools", "schema", "answer")
OUTCOMES = ("The same", "Settings or tokens differ", "Content differs", "No case")


def spelled_out(part: object) -> str:
    """Write a part as text for comparing. Ids and spaces are left out, as dialects change them."""
    match part:
        case Text():
            return "".join(part.text.split())
        case Media():
            return part.data or part.url or ""
        case ToolCall():
            return f"{part.name}{embedded(part.arguments or '{}')}"
        case ToolResult():
            media = [spelled_out(each) for each in part.parts if isinstance(each, Media)]
            return "".join([str(embedded(part.text)), *media])
    return ""


def described(request: Request, reply: Reply) -> dict[str, Any]:
    prompt: list[list[str]] = []
    for message in request.messages:
        if text := "".join(map(spelled_out, message.parts)):
            if not prompt or prompt[-1][0] != message.role:
                prompt.append([message.role, ""])
            prompt[-1][1] += text
    return {
        "prompt": prompt,
        "tools": [(tool.name, tool.description, tool.schema) for tool in request.tools],
        "schema": request.output_schema or None,
        "answer": "".join(map(spelled_out, reply.parts)),
        "JSON mode": request.output_schema == {},
        "tokens": reply.usage and reply.usage.tokens,
        "finish": reply.finish,
        "tool choice": request.tool_choice or "auto",
        "strict": any(tool.strict for tool in request.tools),
        "limit": request.max_tokens,
        "sampling": [1 if n is None else n for n in (request.temperature, request.top_p)],
        "stop": request.stop,
        "effort": request.effort,
    }


def original(call: dict) -> tuple[Request, Reply]:
    """Read a call as it reached the provider, since a gateway may have changed it."""
    body = call.get("received", call["request"])
    wire = WireRequest(dialect=call["dialect"], model=body["model"], body=body)
    reply = decode_reply(call["dialect"], call["response"].encode(), call["content_type"])
    return decode_request(wire), reply


def replayable_calls(dialects: tuple[str, ...]) -> list[dict]:
    with (shared_data() / "traffic" / "exchanges.jsonl").open(encoding="utf-8") as lines:
        calls = [call for call in map(json.loads, lines) if call["dialect"] in dialects]
    answered = [(call, *original(call)) for call in calls if call["status"] == 200]
    return [
        call
        for call, request, reply in answered
        if not (reply.error or request.previous_response_id or why_not_replayable(request))
    ]


def send(name: str, limit: int | None, log: Path) -> list[dict]:
    """Send the calls through a tool, which writes the log. Return those that it was given."""
    calls = replayable_calls(DIALECTS[:2] if name.startswith("langfuse") else DIALECTS)
    listed, here = log.with_name("calls.json"), Path(__file__).parent
    listed.write_text(json.dumps(calls))
    environment = os.environ | ({"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": str(limit)} if limit else {})
    with shop.serve(calls) as url:
        app = [here / "app.py", name, f"{url}/v1", url]
        app = [here / "resending.py", url] if name == "litellm-logging" else app
        command = [python_for(name), *app, log, listed]
        subprocess.run(command, check=True, capture_output=True, env=environment)
    timed = json.loads(listed.read_text())
    return [call | each for call, each in zip(calls, timed, strict=True) if "started" in each]


def compare(name: str, limit: int | None, log: Path) -> list[object]:
    sent = send(name, limit, log)
    reader = LogReader(BUILT_IN, b"benchmark")
    found = {}
    for exchange in reader.exchanges([(log, open_source(log, Columns({})).entries)]):
        # Find the last call that started before this one was logged. The margin allows for a log
        # that rounds times.
        number = sum(call["started"] <= exchange.at + 1e-5 for call in sent) - 1
        if "answered" in sent[number] and not exchange.incomplete:
            found.setdefault(number, exchange)
    answered = sum("answered" in call for call in sent)
    outcomes, differences = Counter({OUTCOMES[3]: answered - len(found)}), Counter()
    for number, exchange in found.items():
        ours = described(decode_request(read_request(exchange)), read_reply(exchange))
        theirs = described(*original(sent[number]))
        fields = {field for field in ours if ours[field] != theirs[field]}
        differences.update(fields)
        outcomes[OUTCOMES[2 if fields.intersection(CONTENT) else bool(fields)]] += 1
    reasons = {reason.name: count for reason, count in reader.summary.left_out.most_common()}
    reasons["billed for more"] = reader.summary.billed_for_more
    reasons["prompt in doubt"] = reader.summary.unsure
    details = (json.dumps(dict(differences.most_common())), json.dumps(reasons))
    return [name, limit or "", answered, *(outcomes[outcome] for outcome in OUTCOMES), *details]


def is_marked(call: dict, without: str = "") -> bool:
    """Tell whether the check of billed tokens would mark a call, after removing one field."""
    body = {name: value for name, value in call["request"].items() if name != without}
    wire = WireRequest(dialect=call["dialect"], model=body["model"], body=body)
    sent = HttpCall(path="", request=msgspec.json.encode(body), response=b"", origin=Origin())
    reply = original(call)[1]
    billed = reply.usage.tokens.total_input if reply.usage else 0
    return is_billed_for_more(Rebuilt(sent, wire, reply, is_as_sent=False, billed=billed))


def has_unused_tools(call: dict) -> bool:
    request, reply = original(call)
    return bool(request.tools) and not any(each.tool_calls for each in (*request.messages, reply))


def check_billing(calls: list[dict]) -> None:
    unused = list(filter(has_unused_tools, calls))
    rows = [
        ["Whole", len(calls), sum(map(is_marked, calls))],
        ["Unused tools removed", len(unused), sum(is_marked(call, "tools") for call in unused)],
    ]
    print_table(["Check of billed tokens", "Calls", "Marked"], rows)


def main() -> None:
    check_billing(replayable_calls(DIALECTS))
    runs = [(name, None) for name in TOOLS] + [(name, LENGTH_LIMIT) for name in WITH_SPANS]
    runs += [(f"{name}+bodies", None) for name in WITH_SPANS if name != "openinference"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (compare(name, limit, Path(folder, "log.jsonl")) for name, limit in runs)
        print_table(["Log", "Length limit", "Calls", *OUTCOMES, "Differences", "Reasons"], rows)
