"""Importing a log again that an earlier version imported."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from relevo.traffic.reading import open_traffic
from relevo_proxy.keys import Key, load_key
from relevo_proxy.records import Exchange
from relevo_proxy.store import append_in_view
from support import recording

ASKED = [{"role": "user", "content": "Where is it?"}]
AT = 1_798_794_000.25


def response(text, **fields):
    return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}], **fields}


def generation(answer):
    head = {"id": answer, "traceId": "t", "type": "GENERATION", "model": "m"}
    times = {"startTime": AT, "endTime": AT + 1.5}
    return {**head, **times, "input": ASKED, "output": response(answer)}


def stored_by_0_1(project, reply, **fields):
    copy = Exchange(
        id="0123456789abcdef01234567",
        at=AT,
        provider="imported",
        path="/v1/chat/completions",
        request=json.dumps({"model": "m", "messages": ASKED}).encode(),
        status=200,
        response=json.dumps(reply).encode(),
    )
    append_in_view(
        project.state_folder("store"), load_key(create=True).public, [replace(copy, **fields)]
    )
    return copy.id


def answers(project):
    with open_traffic(project) as traffic:
        return {name: traffic.decoded_at(row)[1].text for row, name in enumerate(traffic.table.ids)}


def test_the_new_reading_takes_the_place_of_the_old_under_its_id(project, replay):
    whole_response = json.dumps(response('In the "van".\nSoon.'))
    old_id = stored_by_0_1(project, response(whole_response), latency_s=1.5)
    # The other call has the same question and times.
    entries = [generation("At the depot."), generation('In the "van".\nSoon.')]
    (project.root / "log.json").write_text(json.dumps(entries))
    done = replay("import", "log.json").stdout
    assert "Added 1 call to the store; 1 were there already" in done
    assert "in place of an earlier import" in done
    found = answers(project)
    assert (len(found), found[old_id]) == (2, 'In the "van".\nSoon.')
    done = replay("import", "log.json").stdout
    assert done.strip() == "Added 0 calls to the store; 2 were there already."
    assert answers(project) == found


@pytest.mark.parametrize(("model", "calls"), [("m", 1), ("another", 2)])
def test_a_call_without_a_time_is_known_by_its_content(project, replay, model, calls):
    stored_by_0_1(project, response("In the van."))
    line = {"key": "a", "request": {"model": model, "messages": ASKED}}
    (project.root / "log.jsonl").write_text(
        json.dumps(line | {"response": response("In the van.")})
    )
    replay("import", "log.jsonl")
    assert len(answers(project)) == calls


@pytest.mark.parametrize("latency_s", [1.5, None])
def test_an_erased_copy_does_not_come_back_under_a_new_id(project, replay, latency_s):
    stored_by_0_1(project, response("With Ana Ruiz."), latency_s=latency_s)
    replay("forget", "--yes", "Ana Ruiz")
    entry = generation("With Ana Ruiz.") | {"endTime": latency_s and AT + latency_s}
    (project.root / "log.json").write_text(json.dumps([entry]))
    assert "Left out 1: `replay forget` erased it" in replay("import", "log.json", status=2).stdout


def test_a_later_versions_copy_is_replaced_only_by_the_same_call(project, replay):
    stored_by_0_1(project, response("Soon."), latency_s=1.5, id="log-" + "0" * 24)
    other = generation("Soon.") | {"id": "other", "input": "Where is"}
    (project.root / "log.json").write_text(json.dumps([other, generation("Soon.")]))
    assert "Added 1 call to the store; 1 were there already" in replay("import", "log.json").stdout
    with open_traffic(project) as traffic:
        request, _ = traffic.decoded_at(int(traffic.rows_of(["log-" + "0" * 24])[0]))
    assert request.last_user_text == "Where is it?"


EARLIER = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.mark.parametrize(
    ("stored", "answer_id", "calls"),
    [
        ([*ASKED, *reversed(EARLIER)], None, 1),
        (EARLIER[:1], "chatcmpl-1", 1),
        (EARLIER[:1], None, 2),
    ],
)
def test_a_copy_with_messages_out_of_order_or_missing_is_replaced(
    project, replay, stored, answer_id, calls
):
    reply = response("Soon.", id=answer_id)
    request = json.dumps({"model": "m", "messages": stored}).encode()
    stored_by_0_1(project, reply, latency_s=1.5, id="log-" + "0" * 24, request=request)
    entry = generation("Soon.") | {"input": EARLIER + ASKED, "output": reply}
    (project.root / "log.json").write_text(json.dumps([entry]))
    replay("import", "log.json")
    assert len(answers(project)) == calls


def test_a_gateways_call_that_is_now_read_another_way_is_not_added_twice(project, replay):
    old_id = "log-" + "0" * 24
    stored_by_0_1(project, response("Soon."), latency_s=1.5, id=old_id)
    entry = {"call_type": "anthropic_messages", "model": "m", "startTime": AT, "endTime": AT + 1.5}
    entry |= {"messages": ASKED, "response": response("Soon.")}
    (project.root / "log.json").write_text(json.dumps([entry]))
    replay("import", "log.json")
    assert answers(project) == {old_id: "Soon."}


def test_the_sample_of_a_call_that_is_marked_as_incomplete_opens():
    formats = Path(__file__).parents[3] / "fixtures" / "formats"
    key = Key.parse((formats / "key-1.txt").read_text(), "sample")
    (call,) = recording.stored(formats / "store-1-incomplete", key=key)
    assert call == recording.exchange("sample", incomplete=True)


def test_a_call_that_was_stored_without_its_mark_gets_it(project, replay):
    entry = generation("Soon.") | {"output": "Soon.", "usageDetails": {"input": 900, "output": 5}}
    (project.root / "log.json").write_text(json.dumps([entry]))
    replay("import", "log.json", "--trust-prompts")
    assert "1 will not become cases" in replay("import", "log.json").stdout
    with open_traffic(project) as traffic:
        assert (len(traffic.table.ids), traffic.exchange_at(0).incomplete) == (1, True)
