"""Recorded calls made up for a test, and a store that holds them."""

import itertools
import json

from relevo.traffic import open_traffic
from relevo.traffic.signals import names_in
from relevo_proxy.keys import load_key
from relevo_proxy.records import Exchange
from relevo_proxy.store import append

START = 1_790_000_000.0
SUPPORT = "You are the support agent of an online shop. Answer briefly and never name the carrier."
LOOKUP = {
    "type": "function",
    "function": {
        "name": "get_order",
        "parameters": {
            "type": "object",
            "properties": {"order_id": {"type": "string"}},
            "required": ["order_id"],
        },
    },
}
USAGE = {"prompt_tokens": 100, "completion_tokens": 20}


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def calls(arguments, name="get_order", id="call_1"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": text}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result(text, id="call_1"):
    return {"role": "tool", "tool_call_id": id, "content": text}


def word(number):
    """A made-up word, far enough from every other number's not to pass for a typo."""
    return "".join("bcdfghjklm"[int(digit)] * 2 + "a" for digit in str(number))


class Calls:
    """Makes exchanges a minute apart, with ids in order."""

    def __init__(self, prefix="x"):
        self.prefix = prefix
        self._numbers = itertools.count()
        self.made = []

    def raw(self, path, request, response, **fields):
        number = next(self._numbers)
        defaults = {"id": f"{self.prefix}{number}", "at": START + 60 * number, "provider": "openai"}
        exchange = Exchange(
            path=path,
            request=json.dumps(request).encode(),
            response=response if isinstance(response, bytes) else json.dumps(response).encode(),
            **{**defaults, "status": 200, "latency_s": 1.0, **fields},
        )
        self.made.append(exchange)
        return exchange

    def chat(
        self, asked, answer="Done.", *, system=SUPPORT, finish="stop", body=(), reply=(), **fields
    ):
        messages = [user(asked)] if isinstance(asked, str) else list(asked)
        if system:
            messages.insert(0, {"role": "system", "content": system})
        message = said(answer) if isinstance(answer, str) else answer
        response = {
            "id": f"chatcmpl-{self.prefix}{len(self.made)}",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": USAGE,
            **dict(reply),
        }
        request = {"model": "gpt-4o-mini", "messages": messages, **dict(body)}
        return self.raw("/v1/chat/completions", request, response, **fields)

    def responses(self, items, output, id, previous=None, **body):
        if isinstance(output, str):
            content = [{"type": "output_text", "text": output}]
            output = {"type": "message", "role": "assistant", "content": content}
        request = {"model": "gpt-4o-mini", "input": items, **body}
        if previous:
            request["previous_response_id"] = previous
        return self.raw(
            "/v1/responses", request, {"id": id, "status": "completed", "output": [output]}
        )

    def dialogue(self, *turns, **options):
        """An exchange for each question and answer, each with the history so far."""
        history, made = [], []
        for question, answer in turns:
            history.append(user(question) if isinstance(question, str) else question)
            made.append(self.chat(history, answer, **options))
            history.append(said(answer) if isinstance(answer, str) else answer)
        return made


def store(project, records, root=None):
    append(root or project.state_folder("store"), load_key(create=True).public, records)


def by_id(project, read):
    with open_traffic(project) as traffic:
        return dict(zip(traffic.table.ids, read(traffic), strict=True))


def signals_of(project):
    found = by_id(project, lambda traffic: map(names_in, traffic.links.signals))
    return {id: names for id, names in found.items() if names}


def sites_of(project):
    return by_id(project, lambda traffic: (traffic.sites[at].id for at in traffic.site_of))


def conversations_of(project):
    return by_id(project, lambda traffic: traffic.conversation_ids(slice(None)))


def partition(labels):
    """The sets of ids that share a label."""
    return {frozenset(id for id in labels if labels[id] == label) for label in labels.values()}


def grouped(*groups):
    return {frozenset(exchange.id for exchange in group) for group in groups}
