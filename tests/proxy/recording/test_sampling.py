import json

from relevo_proxy.recording.sampling import Sampler
from support.recording import exchange


def turn(*said, **fields):
    messages = [{"role": "system", "content": f"It is {len(said)} o'clock."}]
    for text in said:
        messages += [{"role": "user", "content": text}, {"role": "assistant", "content": "Ya."}]
    return exchange(
        request=json.dumps({"model": "m", "messages": messages[:-1]}).encode(), **fields
    )


def test_separate_workers_keep_or_drop_a_conversation_whole():
    workers = [Sampler(0.25) for _ in range(3)]
    kept = 0
    for number in range(400):
        said = [f"Pedido {number}", "¿Y?", "Gracias"]
        (wanted,) = {worker.wants(turn(*said[: at + 1])) for at, worker in enumerate(workers)}
        kept += wanted
    assert 70 < kept < 130


def test_the_header_names_the_conversation():
    sampler = Sampler(0.5)
    choices = [
        {sampler.wants(turn(f"{name} {at}", conversation=f"t{name}")) for at in range(5)}
        for name in range(30)
    ]
    assert {frozenset(choice) for choice in choices} == {frozenset([True]), frozenset([False])}


def test_shared_examples_do_not_put_a_whole_site_on_one_side():
    sampler = Sampler(0.25)
    wanted = [sampler.wants(turn("Example 1", "Example 2", f"Ticket {n}")) for n in range(400)]
    assert 70 < sum(wanted) < 130
    later = [
        sampler.wants(turn("Example 1", "Example 2", f"Ticket {n}", "More")) for n in range(400)
    ]
    assert later[10:] == wanted[10:]


def test_a_chain_of_response_ids_follows_its_first_call():
    def call(id, **body):
        response = json.dumps({"id": id, "status": "completed", "output": []}).encode()
        request = json.dumps({"model": "m", "input": id, **body}).encode()
        return exchange(path="/v1/responses", request=request, response=response)

    sampler, firsts = Sampler(0.5), set()
    for number in range(30):
        first = sampler.wants(call(f"a{number}"))
        assert sampler.wants(call(f"b{number}", previous_response_id=f"a{number}")) == first
        assert sampler.wants(call(f"c{number}", previous_response_id=f"b{number}")) == first
        firsts.add(first)
    assert firsts == {True, False}
