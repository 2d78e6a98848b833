import json
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from relevo.traffic import open_traffic
from relevo.traffic.signals import NAMES
from relevo.traffic.signals.correction import is_correction
from relevo_proxy.records import Exchange, Feedback
from support.traffic import LOOKUP, START, Calls, calls, result, said, signals_of, store, user

TURNS = Path(__file__).parents[3] / "fixtures" / "signals"
TOOLS = {"tools": [LOOKUP]}
SCHEMA = {"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]}
JSON = {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}}}


def lookup(made, question, order, outcome):
    turns = (question, calls({"order_id": order})), (result(outcome), "I have looked.")
    return made.dialogue(*turns, body=TOOLS)[0]


def repeats(made, question, *outcomes):
    call = calls({"order_id": "7"})
    turns = [(question, call), *((result(outcome), call) for outcome in outcomes)]
    return made.dialogue(*turns, body=TOOLS)[-1]


def plant_failures(made):
    chat = made.chat
    planted = {
        "truncated": [chat("Tell me all", "It all beg", finish="length")],
        "refusal": [
            chat("a", {"role": "assistant", "content": None, "refusal": "No."}),
            chat("b", "I'm sorry, but I can't help with that."),
            chat("c", "Lo siento, no puedo ayudarte con eso."),
        ],
        "content_filter": [chat("d", "", finish="content_filter")],
        "empty": [chat("e", ""), chat("f", " \n")],
        "invalid_json": [
            chat("g", '{"size": ', body=JSON),
            chat("h", '{"size": "big"}', body=JSON),
            chat("i", "Sure!", body={"response_format": {"type": "json_object"}}),
        ],
        "bad_tool_call": [
            chat("j", calls({}, name="drop_order"), body=TOOLS),
            chat("k", calls({"order_id": 7}), body=TOOLS),
            chat("l", calls('{"order_id": '), body=TOOLS),
            made.raw(
                "/v1/models/gemini-2.5-flash:generateContent",
                {"contents": [{"role": "user", "parts": [{"text": "m"}]}]},
                {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
            ),
        ],
        "tool_error": [
            lookup(made, "n", "abc", "Error: invalid order_id"),
            lookup(made, "My order is 48213", "99999", '{"error": "order not found"}'),
            lookup(made, "o", "abc", '1 validation error: [{"type": "extra_forbidden"}]'),
        ],
        "loop": [repeats(made, "p", "{}", "{}")],
        "correction": [
            made.dialogue(("q", "It is 12."), ("No, that's wrong", "Sorry."))[0],
            made.dialogue(("r", "Son 12."), ("eso no es lo que te pedí", "Perdón."))[0],
        ],
        "retry": [first := chat("Write a slogan for socks", "Socks.")],
        "feedback": [chat("s"), chat("t", reply={"id": "chatcmpl-bad"})],
    }
    chat("Write a slogan for socks", "Step up.", at=first.at + 1.2)
    made.made += [
        Feedback(id=planted["feedback"][0].id, at=START, ok=False),
        Feedback(id="chatcmpl-bad", at=START, ok=False),
    ]
    return planted


def plant_healthy(made):
    chat = made.chat
    chat("A", "I'm sorry your parcel is late. It arrives tomorrow.")
    chat("B", "Lo siento, no podemos aceptar devoluciones pasados 14 días.")
    chat("C", "yes", finish="length", body={"max_tokens": 1})
    chat("D", '{"size": 3}', body=JSON)
    chat("E", calls({"order_id": "1"}), body={**TOOLS, **JSON})
    chat("A log without its tools", calls({"order_id": "1"}))
    lookup(made, "F", "1", '{"status": "sent", "error": null}')
    lookup(made, "G", "1", "Error: connection timed out")
    lookup(made, "Mine is 48213", "48213", "Error: order not found")
    lookup(made, "H", "1", "The customer reported an invalid coupon")
    repeats(made, "I", "pending", "pending", "pending")
    repeats(made, "J", "page 1", "page 2", "page 3")
    made.dialogue(("K", "Anything else?"), ("No, that's all", "Bye."))
    made.dialogue(("L", "How can I help?"), ("me llegó la talla equivocada", "Vaya."))
    chat([user("M"), said("An example"), user("That's wrong")])
    for pause in (0, 0.1):
        chat("Two samples of this at once", at=START + 9000 + pause)
    for beat in range(8):
        chat("Are you still alive out there?", at=START + 9100 + 2 * beat)
    for pause in (0, 2):
        chat("hola", at=START + 9200 + pause)
    for pause, status in enumerate((429, 503, 200)):
        chat("Tried again after an outage", status=status, at=START + 9300 + 2 * pause)
    made.raw("/v1/chat/completions", {"model": "m", "messages": []}, b"", ending="client_left")
    liked = chat("N")
    made.made += [Feedback(id=liked.id, at=START + n, ok=bool(n)) for n in (1, 0)]


def test_every_planted_failure_is_found_and_no_healthy_call(project):
    made = Calls()
    planted = plant_failures(made)
    plant_healthy(made)
    store(project, made.made)
    assert set(planted) == set(NAMES)
    assert signals_of(project) == {e.id: [name] for name, some in planted.items() for e in some}
    with open_traffic(project) as traffic:
        for name, some in planted.items():
            for row in traffic.rows_of(exchange.id for exchange in some):
                assert traffic.reasons(row)[name].endswith(".")


def test_a_loop_is_found_in_a_chain_of_response_ids(project):
    made = Calls()
    call = {"type": "function_call", "call_id": "c", "name": "get_order", "arguments": "{}"}
    output = [{"type": "function_call_output", "call_id": "c", "output": "nothing"}]
    made.responses("Find it", call, "r0", tools=[{"type": "function", "name": "get_order"}])
    made.responses(output, call, "r1", "r0")
    third = made.responses(output, call, "r2", "r1")
    store(project, made.made)
    assert signals_of(project) == {third.id: ["loop"]}


def test_most_corrections_in_the_tuning_file_are_told_from_other_turns():
    lines = (TURNS / "corrections-tune.jsonl").read_text("utf-8").splitlines()
    seen = Counter((t["correction"], is_correction(t["text"])) for t in map(json.loads, lines))
    assert seen[True, True] / (seen[True, True] + seen[False, True]) >= 0.9
    assert seen[True, True] / (seen[True, True] + seen[True, False]) >= 0.75


def test_real_traffic_is_flagged_where_the_provider_says_so_and_seldom_elsewhere(project, shared):
    rows = list(map(json.loads, (shared / "traffic" / "exchanges.jsonl").open(encoding="utf-8")))
    store(
        project,
        [
            Exchange(
                id=row["id"],
                at=START + 60 * place,
                provider="any",
                method=row["method"],
                path=urlsplit(row["url"]).path,
                request=json.dumps(row["request"]).encode(),
                status=row["status"],
                response=row["response"].encode(),
            )
            for place, row in enumerate(rows)
        ],
    )
    found = signals_of(project)
    marks = ('"finish_reason":"length"', '"finishReason":"MAX_TOKENS"')
    chats = [row for row in rows if row["dialect"] != "other" and '"error"' not in row["response"]]
    cut = {row["id"] for row in chats if any(m in row["response"].replace(" ", "") for m in marks)}
    assert cut and all("truncated" in found[id] for id in cut)
    assert not found.keys() & {row["id"] for row in rows if row["status"] >= 400}
    assert len(found) < 0.1 * len(rows)


@pytest.mark.parametrize("copied", ["<think>Hm.</think>On Monday.", "On Monday."])
def test_a_correction_finds_an_answer_that_had_a_think_block(project, copied):
    made = Calls()
    first = made.chat("When does it come?", "<think>Hm.</think>On Monday.")
    made.chat([user("When does it come?"), said(copied), user("That's wrong.")])
    store(project, made.made)
    assert signals_of(project) == {first.id: ["correction"]}
