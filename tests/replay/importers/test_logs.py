import gzip
import json
from base64 import b64encode
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings, strategies as st

from relevo.importers import entries as entries_module
from relevo.importers.calls import Reason
from relevo.importers.entries import Entry, entries
from relevo.importers.logs.reader import LogReader
from relevo_proxy.dialects import decode_request, read_reply, read_request
from relevo_proxy.dialects.neutral import Tokens
from relevo_proxy.errors import UserError
from relevo_proxy.providers import BUILT_IN
from relevo_proxy.store import append_in_view
from support import recording
from support.importing import damaged, only_call, read_entries, read_logs

SAMPLES = Path(__file__).parents[3] / "fixtures" / "imports"
TIMED = [
    "calls.har",
    "calls.flows",
    "litellm.jsonl",
    "litellm-spend.json",
    "langfuse-api.json",
    "langfuse-blob.jsonl",
    "langfuse-blob.csv",
    "otel.jsonl",
]
BATCHES = {
    "openai": ["openai-batch-output.jsonl", "openai-batch-input.jsonl"],
    "anthropic": ["anthropic-batch.jsonl"],
    "gemini": ["gemini-batch.jsonl"],
}


def read(*paths):
    return read_logs(*(SAMPLES / path for path in paths))


def assert_is_the_call(exchange, provider="openai"):
    request, reply = decode_request(read_request(exchange)), read_reply(exchange)
    assert exchange.provider == provider
    assert [m.role for m in request.messages] == ["system", "user", "assistant", "tool"]
    assert request.messages[1].text == "¿Dónde está el pedido 48213? Soy Marta Olmedo."
    assert json.loads(request.messages[2].tool_calls[0].arguments) == {"id": "48213"}
    assert [tool.name for tool in request.tools] == ["find_order"]
    assert (reply.text, reply.finish) == ("El pedido 48213 llega el martes.", "stop")
    assert "sk-fixture" not in repr(exchange)
    return request, reply


@pytest.mark.parametrize("name", TIMED)
def test_every_log_format_gives_the_same_call(name):
    (exchange,), summary = read(name)
    request, reply = assert_is_the_call(exchange)
    assert (request.model, request.temperature, request.max_tokens) == ("gpt-4.1-mini", 0.2, None)
    assert (exchange.at, exchange.latency_s) == (1798794000, 1.5)
    assert reply.usage.tokens == Tokens(input=20, cache_read=100, output=15, reasoning=5)
    assert summary.faults == []


@pytest.mark.parametrize("provider", BATCHES)
def test_a_batch_is_joined_to_its_results(provider):
    (exchange,), _ = read(*BATCHES[provider])
    _, reply = assert_is_the_call(exchange, provider)
    assert reply.usage.tokens == Tokens(input=20, cache_read=100, output=15, reasoning=5)


def test_half_a_batch_says_what_is_missing():
    exchanges, summary = read("openai-batch-input.jsonl")
    assert exchanges == []
    assert "result files in one command" in "".join(summary.lines())


def test_a_chat_gives_a_call_for_each_answer():
    (first, last), _ = read("chat.jsonl")
    assert read_reply(first).tool_calls[0].name == "find_order"
    assert assert_is_the_call(last)[1].usage is None
    assert first.conversation == last.conversation


def test_a_gateways_request_is_put_in_the_dialect_of_its_reply(tmp_path):
    asked = json.loads((SAMPLES / "anthropic-batch.jsonl").read_text().splitlines()[0])["params"]
    logged = json.loads((SAMPLES / "litellm-spend.json").read_text())[0]
    (tmp_path / "log.json").write_text(json.dumps({**logged, "proxy_server_request": asked}))
    (exchange,), _ = read(tmp_path / "log.json")
    assert_is_the_call(exchange)


@pytest.mark.parametrize("name", ["calls.har", "otel.jsonl"])
def test_as_windows_saves_it_and_compressed(tmp_path, name):
    saved = b"\xef\xbb\xbf\r\n" + (SAMPLES / name).read_bytes().replace(b"\n", b"\r\n")
    path = tmp_path / f"{name.upper()}.gz"
    path.write_bytes(gzip.compress(saved))
    assert read(path)[0] == read(name)[0]


def test_bad_lines_are_named_and_the_rest_comes_in_once(project, replay):
    good = (SAMPLES / "langfuse-blob.jsonl").read_text().splitlines()[0]
    odd = good.replace("2027-01-01 09:00:00.000000", "Marta's birthday")
    Path("log.jsonl").write_text(f'{{"Marta\n{good}\n\n{odd}\n')
    for added in (1, 0):
        done = replay("import", "log.jsonl", status=2)
        assert f"Added {added} call" in done.stdout
        assert "log.jsonl: line 1 is not valid JSON" in done.stderr
        assert "log.jsonl: line 4 has a start or end time that is not like" in done.stderr
        assert "Marta" not in done.stdout + done.stderr
    (line,) = replay("traffic", "--each", "--json").stdout.splitlines()
    assert json.loads(line)["tokens"]["cache_read"] == 100
    replay("harvest", "--all", "--rules-only")
    written = b"".join(
        path.read_bytes() for path in project.root.glob("[.e]*/**/*") if path.is_file()
    )
    assert b"llega el martes" in written
    assert b"Olmedo" not in written


@pytest.mark.parametrize(
    "empty", ["", '{"log": {"version": "1.2", "entries": []}}', '{"runs": [], "cursors": {}}']
)
def test_an_empty_file_does_not_stop_the_others(project, replay, empty):
    Path("empty.json").write_text(empty)
    assert "holds nothing to import" in replay("import", "empty.json", status=2).stderr
    done = replay("import", "empty.json", str(SAMPLES / "calls.har"))
    assert "Added 1 call" in done.stdout
    assert "nothing to import in empty.json" in done.stderr


def test_limits(tmp_path, monkeypatch):
    path = tmp_path / "log.json"
    path.write_text("[" * 200_000)
    with pytest.raises(UserError, match="nested too deeply"):
        list(entries(path))
    monkeypatch.setattr(entries_module, "LARGEST_DOCUMENT", 2**20)
    bomb = tmp_path / "log.json.gz"
    bomb.write_bytes(gzip.compress(b"[\n" + b" " * 2**22))
    with pytest.raises(UserError, match="over 1 MB"):
        list(entries(bomb))


ENTRIES = [
    entry.value
    for name in [*TIMED, "chat.jsonl"]
    if not name.endswith(".csv")
    for entry in entries(SAMPLES / name)
]


@settings(max_examples=800)
@given(st.data())
def test_any_damaged_entry_is_a_sound_call_or_a_fault_that_quotes_nothing(data):
    entry = Entry("line 1", 1, damaged(data, data.draw(st.sampled_from(ENTRIES))))
    reader = LogReader(BUILT_IN, b"secret")
    exchanges = list(reader.exchanges([(SAMPLES, [entry])]))
    for exchange in exchanges:
        assert read_reply(exchange).finish
    assert "Marta" not in str(reader.summary)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["calls.flows", "calls.har"]), st.integers(0, 2200), st.binary(max_size=3))
@example("calls.flows", 42, b"\0!")
@example("calls.flows", 43, b",")
def test_any_damaged_file_is_read_or_refused(tmp_path, name, at, patch):
    sound = (SAMPLES / name).read_bytes()
    path = tmp_path / name
    path.write_bytes(sound[:at] + patch + sound[at + len(patch) :] if patch else sound[:at])
    try:
        assert len(read(path)[0]) <= 1
    except UserError as error:
        assert name in str(error)


@pytest.mark.parametrize("content", [b"4:true!", b"0:~", b"1:7#"])
def test_a_flow_that_is_no_mapping_is_refused(tmp_path, content):
    path = tmp_path / "calls.flows"
    path.write_bytes(content)
    with pytest.raises(UserError, match=r"calls\.flows is cut short or damaged"):
        read(path)


def test_an_apps_own_log_keeps_its_dialect_and_time(project, replay):
    asked = [{"role": "user", "content": "Hola"}]
    parts = {"role": "assistant", "content": [{"type": "text", "text": "Buenas"}]}
    response = {"choices": [{"message": {"content": "Bue"}, "finish_reason": "length"}]}
    lines = [
        {
            "model": "gpt-4o",
            "messages": asked,
            "response": response,
            "timestamp": 1_600_000_000_000,
        },
        {"model": "gpt-4o", "messages": [*asked, parts]},
    ]
    (project.root / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    replay("import", "log.jsonl")
    cut, whole = map(json.loads, replay("traffic", "--each", "--json").stdout.splitlines())
    assert (cut["at"][:10], cut["signals"]) == ("2020-09-13", ["truncated"])
    assert (whole["dialect"], whole["signals"]) == ("openai-chat", [])


def test_a_role_is_read_in_any_case_and_an_unknown_one_is_reported(project, replay):
    lines = [
        {"messages": [{"role": asks, "content": "Hola"}, {"role": answers, "content": "Buenas"}]}
        for asks, answers in (("Human", "Assistant "), ("user", "agente"))
    ]
    (project.root / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    done = replay("import", "log.jsonl", status=2)
    assert "Added 1 call " in done.stdout
    assert "line 2 has a `role`" in done.stderr


def har(content, headers=(), url="https://api.openai.com/v1/chat/completions"):
    body = {"model": "m", "messages": [{"role": "user", "content": "Hola"}]}
    request = {"method": "POST", "url": url, "postData": {"text": json.dumps(body)}}
    request["headers"] = [{"name": "X-Relevo-Site", "value": "greeter"}]
    response = {"status": 200, "content": content, "headers": list(headers)}
    return {"startedDateTime": "2027-01-01T09:00:00Z", "request": request, "response": response}


REPLY = '{"choices": [{"message": {"content": "Señora"}, "finish_reason": "stop"}]}'
STREAM = f"data: {REPLY}\n\n"
PACKED = gzip.compress(REPLY.encode())


@pytest.mark.parametrize(
    "content",
    [
        {"text": REPLY},
        {"encoding": "base64", "text": b64encode(REPLY.encode()).decode()},
        {
            "encoding": "base64",
            "text": json.dumps([b64encode(half).decode() for half in (PACKED[:7], PACKED[7:])]),
        },
        {"_isBinary": True, "text": json.dumps([PACKED.hex()])},
        {"mimeType": "text/event-stream", "text": STREAM},
        {"mimeType": "text/event-stream", "text": STREAM.encode().decode("latin-1")},
    ],
)
def test_a_har_body_is_read_however_it_was_saved(tmp_path, content):
    gzipped = [{"name": "Content-Encoding", "value": "gzip"}]
    _, reply, exchange = only_call(tmp_path, har(content, gzipped))
    assert (reply.text, exchange.site) == ("Señora", "greeter")


def test_what_is_not_read_has_a_true_reason_and_is_no_outage(tmp_path):
    exchanges, summary = read_entries(
        tmp_path,
        har({"text": "garbled"}),
        har({"text": "{}"}, url="https://api.openai.com/v1/completions"),
        har({"text": "{}"}, url="https://api.openai.com/v1/embeddings"),
        {"client_conn": {}, "type": "dns", "request": {"questions": []}},
    )
    assert exchanges == []
    assert summary.left_out == {Reason.UNKNOWN_SHAPE: 1, Reason.OTHER_API: 1, Reason.NOT_A_CALL: 2}


@pytest.mark.parametrize("provider", BATCHES)
def test_a_batch_call_has_the_batch_price(provider):
    (exchange,), _ = read(*BATCHES[provider])
    assert read_reply(exchange).usage.service_tier == "batch"


def test_an_id_that_two_batches_use_pairs_nothing(tmp_path):
    paths = []
    for number in (1, 2):
        for name in BATCHES["openai"]:
            paths.append(tmp_path / f"{number}-{name}")
            paths[-1].write_bytes((SAMPLES / name).read_bytes())
    for some in (paths, paths[:3], paths[1:]):
        exchanges, summary = read_logs(*some)
        assert exchanges == []
        assert "a command of their own" in summary.faults[0]


def test_bedrocks_batch_lines_and_streamed_invocations(tmp_path):
    request = {"anthropic_version": "v", "messages": [{"role": "user", "content": "Hola"}]}
    usage = {"input_tokens": 9, "output_tokens": 2}
    block = {"type": "text", "text": "Buenas"}
    response = {
        "model": "anthropic.claude-x",
        "content": [block],
        "stop_reason": "end_turn",
        "usage": usage,
    }
    events = [
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
    ]
    log = {"schemaType": "ModelInvocationLog", "modelId": "anthropic.claude-x"}
    for entry, tier in (
        ({"recordId": "1", "modelInput": request, "modelOutput": response}, "batch"),
        (log | {"input": {"inputBodyJson": request}, "output": {"outputBodyJson": events}}, None),
    ):
        asked, reply, exchange = only_call(tmp_path, entry)
        assert (exchange.provider, asked.model, reply.text) == (
            "bedrock",
            "anthropic.claude-x",
            "Buenas",
        )
        assert (reply.usage.tokens.input, reply.usage.service_tier) == (9, tier)


def test_half_an_emoji_costs_no_call(tmp_path):
    line = {"messages": [{"role": "user", "content": "Hi \ud83d"}, {"role": "ai", "content": "Hi"}]}
    assert only_call(tmp_path, line)[0].last_user_text == "Hi \ufffd"


def test_millions_of_tiny_values_are_refused_before_they_are_parsed(tmp_path):
    (tmp_path / "log.json").write_bytes(b"[" + b"[]," * 1_500_000 + b"[]]")
    with pytest.raises(UserError, match="tiny values"):
        next(entries(tmp_path / "log.json"))


def test_an_import_writes_nothing_that_readers_cannot_see(tmp_path):
    def records():
        for number in range(300):
            yield recording.exchange(str(number), request=b"x" * 100_000)
        # A process that is killed here leaves the folder as it is now.
        assert not list(tmp_path.glob("*.partial"))
        assert recording.stored(tmp_path)

    append_in_view(tmp_path, recording.KEY.public, records())
    assert len(recording.stored(tmp_path)) == 300


def test_langfuses_csv_is_a_log_however_a_spreadsheet_saved_it(tmp_path):
    header, rows = (SAMPLES / "langfuse-blob.csv").read_text().split("\n", 1)
    (tmp_path / "log.csv").write_text(f"{header.replace('_', ' ').title()}\n{rows}\n\n")
    exchanges, summary = read(tmp_path / "log.csv")
    assert (exchanges, summary.faults) == (read("langfuse-blob.csv")[0], [])


def test_batches_that_are_whole_in_one_file_come_in_beside_one_in_two_files():
    names = ("anthropic-batch", "gemini-batch", "openai-batch-input", "openai-batch-output")
    exchanges, summary = read_logs(*(SAMPLES / f"{name}.jsonl" for name in names))
    assert (len(exchanges), summary.faults) == (3, [])


def test_an_error_in_a_compressed_flow_is_a_failed_call():
    flows = [entry.value for entry in entries(SAMPLES / "calls.flows")]
    flow = next(flow for flow in flows if b"/chat/" in flow["request"]["path"])
    flow["response"] |= {
        "headers": [[b"content-encoding", b"gzip"]],
        "content": gzip.compress(b'data: {"error": {"message": "%b"}}\n\n' % (b"Busy. " * 50)),
    }
    reader = LogReader(BUILT_IN, b"secret")
    (exchange,) = reader.exchanges([(SAMPLES, [Entry("flow 1", 1, flow)])])
    assert read_reply(exchange).error


ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hola"}]}


@pytest.mark.parametrize("response", ["Señora", REPLY])
@pytest.mark.parametrize("line", [ASKED, {"request": ASKED}])
def test_a_response_that_was_logged_as_a_string_is_the_answer(tmp_path, line, response):
    assert only_call(tmp_path, line | {"response": response})[1].text == "Señora"


def test_a_missing_response_is_no_failure(tmp_path):
    lines = ({"request": ASKED, "response": response} for response in ("", {}))
    assert read_entries(tmp_path, *lines)[1].left_out == {Reason.NO_ANSWER: 2}


def test_a_chat_line_keeps_anthropics_schema_and_settings(tmp_path):
    schema = {"type": "object", "properties": {"team": {"type": "string"}}}
    settings = {
        "output_config": {"format": {"type": "json_schema", "schema": schema}, "effort": "low"},
        "stop_sequences": ["END"],
    }
    response = {"content": [{"type": "text", "text": '{"team": "a"}'}], "stop_reason": "end_turn"}
    request = only_call(tmp_path, ASKED | settings | {"response": response})[0]
    assert (request.output_schema, request.effort, request.stop) == (schema, "low", ("END",))
