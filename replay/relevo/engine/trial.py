"""Runs one trial: one case on one side. It is a single model call, or an agent's whole turn."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from relevo.answers import answer_of
from relevo.cases import Turn
from relevo.client import CallResult, Cause, Client, ModelRequest, PricedRequest
from relevo.engine.call_matching import with_recorded_defaults
from relevo.engine.costs import with_costs
from relevo.engine.read_function import ReadFunction
from relevo.engine.recorded_tools import RecordedTools, recorded_route
from relevo.engine.saved_turns import step_limit
from relevo.engine.unseen_tokens import unseen_tokens
from relevo.engine.work import PendingTrial
from relevo.runs import STEP_LIMIT, Entry, RouteCall, SavedStep, Step, calls_of
from relevo.runs.model import Trial
from relevo.stats import total
from relevo_graders import Answer, Call
from relevo_proxy import dialects
from relevo_proxy.dialects import DecodeError, Untranslatable
from relevo_proxy.dialects.neutral import Text, Tokens, ToolResult

# After an output limit cuts an answer short, the retry's limit is at least this many times larger.
_LIMIT_GROWTH = 4


async def run_step(pending: PendingTrial, client: Client) -> Entry:
    """Make the one call of a case that is not a turn."""
    job = pending.job
    result = await _call(pending, client, pending.request, pending.first_priced)
    if result.reply is None:
        return _entry(pending, result, None)
    answer = answer_of(result.reply)
    if answer.tool_calls and job.case.recorded:
        answer = with_recorded_defaults(answer, job.case.recorded.answer, job.task.tools)
    entry = _entry(pending, result, answer)
    provider, prices = pending.request.target.provider_name, client.pricer.prices
    usages = [result.reply.usage]
    trial = with_costs(entry.trial, usages, provider, result.priced_as, job.suite, prices)
    return replace(entry, trial=trial)


class TurnLoop:
    """Runs an agent's turn: calls the model and answers its tool calls, until the turn ends."""

    def __init__(
        self,
        pending: PendingTrial,
        turn: Turn,
        client: Client,
        read_function: ReadFunction | None,
        result_sizes: Mapping[str, float],
    ) -> None:
        """Set up a turn. `result_sizes` is the mean length of each tool's results in the suite."""
        self._pending = pending
        self._job = pending.job
        self._turn = turn
        self._client = client
        self._read_function = read_function
        self._result_sizes = result_sizes
        self._request = pending.request
        self._priced = pending.first_priced
        self._tools = RecordedTools(turn, self._job.suite, self._job.task)
        self._route: list[Step] = []
        self.entries: list[Entry] = []
        self._left_recording = False

    async def run(self, saved_steps: Sequence[Entry]) -> Entry:
        """Run the turn to its end, and save each new step at once.

        `saved_steps` are those that an interrupted run has already paid for. They are reused.
        """
        max_steps = step_limit(self._turn, self._job.suite)
        saved = filter(self._job.own, saved_steps)
        while True:
            entry = next(saved, None) or await self._ask_model()
            answer, step = entry.trial.answer, entry.step
            if answer is None or step is None:
                return entry
            self.entries.append(entry)
            # `step.items` is empty if the reply called no tool, was cut off or was invalid.
            calls = [
                await self._answer(call) if step.items else self._tools.not_run(call)
                for call in answer.tool_calls
            ]
            self._route.append(Step(text=answer.text, calls=tuple(calls)))
            if not calls or any(call.result is None for call in calls):
                return self._finished(answer.text, answer.finish)
            if len(self._route) >= max_steps:
                return self._finished(answer.text, STEP_LIMIT)
            self._continue(step, calls)

    async def _ask_model(self) -> Entry:
        result = await _call(self._pending, self._client, self._request, self._priced)
        reply = result.reply
        if reply is None or result.sent is None:
            return _entry(self._pending, result, None)
        self._priced, dialect = result.sent, result.sent.prepared.dialect
        goes_on = reply.tool_calls and reply.finish in ("stop", "tool_calls")
        try:
            items = dialects.reply_items(dialect, result.body, reply) if goes_on else []
        except (DecodeError, Untranslatable):
            # The reply cannot go into the next request. An app would fail here too.
            items, result = [], replace(result, cause=Cause.INVALID_OUTPUT)
            reply = replace(reply, finish="error")
        step = SavedStep(
            number=len(self._route),
            dialect=dialect,
            priced_as=result.priced_as,
            usage=reply.usage,
            items=tuple(items),
            call_ids=tuple(call.id for call in reply.tool_calls),
            settings=self._job.tool_settings,
        )
        entry = _entry(self._pending, result, answer_of(reply), step)
        if items:
            self._client.record(entry)
        return entry

    async def _answer(self, call: Call) -> RouteCall:
        found = self._tools.answer(call)
        if not self._tools.lacks(found):
            return found
        if self._read_function:
            result = await self._read_function.answer(call, self._tools.writes)
            if result is not None:
                return replace(found, result=result, source="function", error=False)
        # `left_recording` excuses mistakes made without a read's result. It is not set if the model
        # caused that itself, by making its writes in another order than the recording.
        self._left_recording |= self._tools.in_order
        return found

    def _continue(self, step: SavedStep, calls: Sequence[RouteCall]) -> None:
        """Make the next request: the last one, with the model's reply and the tools' results."""
        results = [
            ToolResult(call_id, call.name, (Text(call.result or ""),), call.error)
            for call_id, call in zip(step.call_ids, calls, strict=True)
        ]
        items = (*step.items, *dialects.result_items(step.dialect, step.items, results))
        self._request = self._request.continued(items)
        if self._job.forces_first_call and len(self._route) == 1:
            parameters = {**self._request.parameters, "tool_choice": None}
            self._request, self._priced = replace(self._request, parameters=parameters), None
        elif self._priced:
            self._priced = self._client.pricer.continued(self._priced, self._request, items)

    def _finished(self, text: str, finish: str) -> Entry:
        route, suite = tuple(self._route), self._job.suite
        actions = tuple(call.call for call in calls_of(route) if call.action)
        trials = [entry.trial for entry in self.entries]
        last = trials[-1]
        faulty = next((trial for trial in trials if trial.cause), last)
        before_last_s = total(trial.latency_s for trial in trials[:-1])
        trial = replace(
            last,
            answer=Answer(text, actions, finish),
            route=route,
            left_recording=self._left_recording,
            read_function_digest=suite.read_function_digest,
            cause=faulty.cause,
            note=faulty.note,
            changes=tuple(dict.fromkeys(change for each in trials for change in each.changes)),
            latency_s=total((before_last_s, last.latency_s)),
            first_token_s=total((before_last_s, last.first_token_s)),
        )
        steps = [entry.step for entry in self.entries if entry.step]
        usages = [step.usage for step in steps]
        unseen = unseen_tokens(
            route,
            [usage.tokens if usage else Tokens() for usage in usages],
            recorded_route(self._job.case, suite),
            self._result_sizes,
            self._turn.later_calls,
            stopped_at_a_write=self._tools.stopped_at_a_write,
            finished=finish in ("stop", "tool_calls"),
        )
        provider, prices = self._request.target.provider_name, self._client.pricer.prices
        trial = with_costs(trial, usages, provider, steps[-1].priced_as, suite, prices, unseen)
        return replace(self.entries[-1], trial=trial, step=None)


async def _call(
    pending: PendingTrial, client: Client, request: ModelRequest, priced: PricedRequest | None
) -> CallResult:
    return await client.call(request, priced, min_output=_LIMIT_GROWTH * (pending.cut_at or 0))


def _entry(
    pending: PendingTrial, result: CallResult, answer: Answer | None, step: SavedStep | None = None
) -> Entry:
    job = pending.job
    trial = Trial(
        case=job.case.id,
        side=job.side,
        repeat=pending.repeat,
        status=result.status,
        cause=result.cause,
        note=result.note,
        changes=result.changes,
        answer=answer,
        has_logprobs=bool(result.reply and result.reply.has_logprobs),
        reasoning_in_text=bool(result.reply and result.reply.reasoning_in_text),
        latency_s=result.latency_s,
        first_token_s=result.first_token_s,
    )
    cut_at = result.cut_at or pending.cut_at
    return Entry(trial, job.asked, result.rejected, cut_at, job.case.source_id, step)
