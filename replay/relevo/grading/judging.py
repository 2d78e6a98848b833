"""Judges that call a real model: budgeted, cached, and not one of the models being compared."""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from relevo.client import Client, Limits, ModelRequest, Target, model_request, resolve
from relevo.display import Display
from relevo.kv import KeyValueStore
from relevo.project import Project
from relevo.runs.store import cache_folder
from relevo_graders import Judge
from relevo_proxy.dialects import decode_request
from relevo_proxy.dialects.neutral import WireRequest
from relevo_proxy.errors import UserError

_SNAPSHOT = re.compile(r"[-@](?:latest|\d{4}-?\d\d-?\d\d|\d{4})$")


def judge_ask(
    target: Target, system: str, message: str, schema: dict[str, Any] | None
) -> ModelRequest:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": message}]
    body: dict[str, Any] = {"messages": messages, "temperature": 0}
    if schema is not None:
        wanted = {"name": "judgement", "strict": True, "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": wanted}
    wire = WireRequest(dialect="openai-chat", model="", body=body)
    return model_request(target, wire, decode_request(wire), parameters={})


class PaidJudge:
    """The `ask` of one judge. It keeps count of the judgements that it could not get."""

    def __init__(self, client: Client, target: Target) -> None:
        self.target = target
        self.lost = 0
        self.problem = ""
        self._client = client
        self._structured = True

    async def __call__(self, system: str, message: str, schema: dict[str, Any]) -> str | None:
        client, structured = self._client, self._structured
        result = await client.call(
            judge_ask(self.target, system, message, schema if structured else None), judge=True
        )
        if result.status == "skipped" and structured:
            # Some hosts have no structured output. The prompt also says what to write.
            result = await client.call(judge_ask(self.target, system, message, None), judge=True)
            self._structured = self._structured and result.status != "answered"
        client.save()
        if result.status == "answered" and result.reply:
            return result.reply.text
        # A judge that rambles past its limit would do so again, so resuming would not help.
        self.lost += result.status == "missing" and not result.cut_at
        self.problem = self.problem or result.note
        return None


def judgements(project: Project) -> KeyValueStore:
    return KeyValueStore(cache_folder(project, "judgements"))


def refuse_self_judging(judge: Target, compared: Iterable[str]) -> None:
    if any(same_model(judge.model, model) for model in compared):
        raise UserError(
            f"The judge {judge.name} is one of the models being compared, and models favour their "
            "own answers. Choose another with --judge, or insist with --allow-self-judge."
        )


def same_model(one: str, other: str) -> bool:
    """Whoever serves it, and whichever of its snapshots."""
    first, second = (_SNAPSHOT.sub("", name.rpartition("/")[2].lower()) for name in (one, other))
    return first == second


@asynccontextmanager
async def open_judge(
    project: Project, model: str, budget_usd: float = 5.0, max_calls: int | None = None
) -> AsyncIterator[Judge]:
    """A judge outside a run. Past the budget it gives no judgement; a bad key raises UserError."""
    target = resolve(project, model)
    async with Client(project, Limits(budget=budget_usd, max_calls=max_calls), Display()) as client:
        client.admit(target)
        paid = PaidJudge(client, target)

        async def ask(system: str, message: str, schema: dict[str, Any]) -> str | None:
            reply = await paid(system, message, schema)
            if client.fatal:
                raise client.fatal
            return reply

        yield Judge(ask, target.name, judgements(project))
