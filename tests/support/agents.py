"""A shop's refund agent: its tools, scripted models for it, and an app that records it."""

import json
import re
from contextlib import contextmanager

import relevo
from relevo.project import Project
from relevo.runs import load_run
from relevo_proxy import dialects
from relevo_proxy.dialects.neutral import Text, ToolResult, WireRequest
from relevo_proxy.providers import Provider
from support.agent_provider import serve_agents
from support.harvesting import Recorder

PROMPT = "You handle refunds for a shop. Look up the order and the policy, then refund."
POLICY = "Damaged goods are refunded in full, within fourteen days of their delivery."
NAMES = ("get_order", "get_policy", "get_stock", "refund")
TOOLS = [{"name": name, "parameters": {"type": "object", "properties": {}}} for name in NAMES]


def run_tool(name, arguments):
    if name == "get_order":
        order = arguments["order"]
        return json.dumps({"order": order, "total": 20 + order, "state": "delivered to the door"})
    return POLICY if name == "get_policy" else f"The {name} went through for {arguments['order']}."


def order_of(seen):
    return int(re.search(r"\d+", seen.said[0])[0])


def agent(reads=("get_order", "get_policy"), writes=lambda order, refund: [refund], at_once=False):
    """Make a model that reads, writes what `writes` makes of the right refund, and then answers."""

    def script(seen):
        order = order_of(seen)
        if len(seen.said) > 1:
            return "You are welcome."
        plan = [(name, {"order": order} if name == "get_order" else {}) for name in reads]
        plan += writes(order, ("refund", {"order": order, "amount": 20 + order}))
        done = len(seen.calls)
        if at_once and not done:
            return plan[: len(reads)]
        return plan[done : done + 1] or f"Order {order} is settled."

    return script


def every_tenth(wrong):
    """Make a model that writes `wrong(refund)` in one conversation of ten."""
    return agent(writes=lambda order, refund: wrong(refund) if order % 10 == 3 else [refund])


class Shop:
    def __init__(self, project, provider):
        self.project, self.provider = project, provider
        self.models = provider.agents
        self.recorder = Recorder(project)
        self.configure()

    def configure(self, dialect="openai-chat", extra=""):
        prices = '[prices."local:*"]\ninput = 1.0\noutput = 4.0\n'
        text = self.provider.table("local", dialect) + prices + extra
        (self.project.root / "replay.toml").write_text(text)
        self.project = Project.find(self.project.root)

    def record(self, orders, dialect="openai-chat", *, thanks=False, confirm=False, **how):
        """Record a conversation about each order. Return the ids of each one's exchanges."""
        recorded = []
        for order in orders:
            said = [f"Order {order} arrived broken.", *(["Thank you."] if thanks else [])]
            recorded.append(self.converse(said, dialect, **how))
            if confirm:
                self.recorder.feedback(recorded[-1][0], True)
        return recorded

    def converse(self, said, dialect="openai-chat", stream=False, chained=False, tool=run_tool):
        """Act as the app: send each message, and run the tools until the model answers."""
        opening = [{"role": "system", "content": PROMPT}, {"role": "user", "content": said[0]}]
        tools = [{"type": "function", "function": each} for each in TOOLS]
        body = {"messages": opening, "tools": tools}
        wire = WireRequest(dialect="openai-chat", model="old", stream=stream, body=body)
        sent = dialects.prepare(wire, "local", Provider(self.provider.url + "/v1", dialect), "old")
        path, ids, later = sent.url.removeprefix(self.provider.url), [], list(said[1:])
        while True:
            request = json.dumps(sent.body)
            status, kind, raw = self.provider.respond(path, json.loads(request))
            assert status == 200, raw
            fields = {"response": raw, "response_headers": {"content-type": kind}}
            ids.append(self.recorder.call(path, sent.body, {}, provider="local", **fields))
            reply = dialects.decode_reply(dialect, raw, kind)
            own = dialects.reply_items(dialect, raw, reply)
            if reply.tool_calls:
                results = [
                    ToolResult(c.id, c.name, (Text(tool(c.name, json.loads(c.arguments))),))
                    for c in reply.tool_calls
                ]
                new = dialects.result_items(dialect, own, results)
            elif later:
                body = {"messages": [{"role": "user", "content": later.pop(0)}]}
                asked = dialects.decode_request(
                    WireRequest(dialect=wire.dialect, model="", body=body)
                )
                new = dialects.encode_request(dialect, asked).body[dialects.history_field(dialect)]
            else:
                return ids
            if chained:
                sent.body.update(input=new, previous_response_id=reply.id)
            else:
                sent = dialects.with_appended(sent, [*own, *new])

    def harvest(self, **options):
        summary = self.recorder.harvest(**options)
        self.provider.seen.clear()
        return summary

    def replay(self, script, **options):
        self.models["new"] = script
        return relevo.replay("local:new", **{"retry_for": 0.3, **options})

    def trials(self, side=1):
        run = load_run(self.project)
        return [trial for trial in run.trials if trial.side == side]

    def edit_suite(self, text):
        with (self.project.evals / "shop" / "suite.yaml").open("a") as file:
            file.write(text)


@contextmanager
def open_shop(project):
    with serve_agents({"old": agent()}) as provider:
        yield Shop(project, provider)
