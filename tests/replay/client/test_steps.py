"""What follows an attempt, with no clock and no socket."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from relevo import Incomplete
from relevo.client import Cause, RequestPricer, Target, model_request
from relevo.client.attempt import Attempt
from relevo.client.requests import NO_ADJUSTMENTS
from relevo.client.steps import Abort, Accept, Adapt, CallState, GiveUp, Wait, next_step
from relevo.project import Config, Price, Project
from relevo_proxy.dialects import decode_reply, decode_request
from relevo_proxy.dialects.neutral import Reply, Text, Tokens, Usage, WireRequest
from relevo_proxy.providers import Provider

TARGET = Target("far", Provider("https://models.invalid/v1"), "new")
PRICER = RequestPricer(Project(Path(), Config(prices={"far:new": Price(1, 10)})), 5.0)


def call(text="Where is my order?", effort=None, **body):
    body["messages"] = [{"role": "user", "content": text}]
    wire = WireRequest(dialect="openai-chat", model="old", body=body)
    request = model_request(TARGET, wire, decode_request(wire), effort=effort, parameters={})
    return CallState(request=request, adjustments=NO_ADJUSTMENTS, retry_for_s=30)


def step(state, attempt):
    return next_step(state, PRICER.price(state.request, state.adjustments), attempt)


def refusal(status, message="No.", **fields):
    body = json.dumps({"error": {"message": message, **fields}}).encode()
    return Attempt(status=status, reply=decode_reply("openai-chat", body, "", status))


def answer(finish="stop", read=10, written=5):
    usage = Usage(Tokens(input=read, output=written))
    return Attempt(status=200, reply=Reply(parts=(Text("Hi"),), finish=finish, usage=usage))


def waits(state, attempt):
    seconds = []
    while isinstance(following := step(state, attempt), Wait):
        seconds.append(following.seconds)
        state = following.state
    return seconds, following


@pytest.mark.parametrize("attempt", [refusal(500), refusal(529), Attempt(broke="cut")])
def test_an_outage_is_retried_for_about_retry_for(attempt):
    seconds, end = waits(call(), attempt)
    assert seconds == sorted(seconds)
    assert 25 < sum(seconds) < 35
    assert (end.cause, end.whole_model) == (Cause.OUTAGE, False)


def test_a_rate_limit_is_waited_out_ten_times_as_long_and_slows_the_provider_down():
    seconds, end = waits(call(), refusal(429))
    assert (300 <= sum(seconds) < 310, end.cause) == (True, Cause.OUTAGE)
    assert step(call(), refusal(429)).slow_down
    assert not step(call(), refusal(500)).slow_down


def test_the_providers_hints_are_obeyed():
    assert step(call(), replace(refusal(429), retry_after_s=48)).seconds == 48
    assert step(call(), replace(refusal(429), retry_after_s=3600)).whole_model
    assert isinstance(step(call(), replace(refusal(500), should_retry=False)), GiveUp)
    assert isinstance(step(call(), replace(refusal(400), should_retry=True)), Wait)


@pytest.mark.parametrize(
    ("status", "failures", "failing_s", "down"),
    [
        (500, 25, 61, True),
        (500, 20, 600, False),
        (500, 300, 20, False),
        (429, 99, 200, False),
        (429, 25, 301, True),
    ],
)
def test_a_model_is_down_after_many_failures_over_a_long_time(status, failures, failing_s, down):
    following = step(
        replace(call(), model_failures=failures, model_failing_s=failing_s), refusal(status)
    )
    assert (isinstance(following, GiveUp) and following.whole_model) == down


def test_three_timeouts_end_a_call():
    assert len(waits(call(), Attempt(broke="timeout"))[0]) == 2


def test_a_host_that_never_answered_ends_the_run_and_one_that_did_is_waited_for():
    unreachable = Attempt(broke="unreachable")
    assert isinstance(waits(call(), unreachable)[1].error, Incomplete)
    assert waits(replace(call(), model_has_answered=True), unreachable)[1].cause is Cause.OUTAGE


@pytest.mark.parametrize(("status", "later"), [(401, Abort), (403, GiveUp), (404, Wait)])
def test_a_bad_key_or_name_depends_on_whether_the_model_has_answered(status, later):
    assert isinstance(step(call(), refusal(status)), Abort)
    assert isinstance(step(replace(call(), model_has_answered=True), refusal(status)), later)


@pytest.mark.parametrize(
    ("attempt", "cause", "billed"),
    [
        (refusal(400, code="json_validate_failed"), Cause.INVALID_OUTPUT, True),
        (refusal(500, "error parsing tool call: raw='{'"), Cause.INVALID_OUTPUT, True),
        (refusal(400, "prompt is too long: 210000 tokens"), Cause.CONTEXT_OVERFLOW, False),
        (refusal(400, "You have reached your specified API usage limits."), Cause.QUOTA, False),
        (refusal(429, "Request too large for m on tokens per min (TPM)"), Cause.QUOTA, False),
        (refusal(404, "No endpoints found that support tool use."), Cause.UNKNOWN, False),
        (refusal(418, "Never seen before."), Cause.UNKNOWN, False),
    ],
)
def test_what_a_retry_would_not_cure_ends_at_once_with_its_cause(attempt, cause, billed):
    assert step(call(max_tokens=100), attempt).cause is cause
    assert attempt.may_be_billed(by_gateway=False) == billed


@pytest.mark.parametrize("status", [408, 499, 500, 502, 503, 504, 522, 599])
def test_an_error_that_is_not_a_clear_refusal_is_never_free(status):
    assert refusal(status, "Never seen before.").may_be_billed(by_gateway=False)


@pytest.mark.parametrize(
    ("attempt", "blamed"),
    [
        (refusal(400, "This model's maximum context length is 4096 tokens."), None),
        (refusal(413, "Request too large for m on tokens per minute"), Cause.OUTPUT_LIMIT),
    ],
)
def test_our_own_limit_is_lowered_when_it_may_be_what_does_not_fit(attempt, blamed):
    adapt = step(call(), attempt)
    state = replace(call(), adjustments=adapt.adjustments)
    assert PRICER.price(state.request, state.adjustments).prepared.max_output_tokens == 4096
    assert NO_ADJUSTMENTS.merged(adapt.adjustments) == NO_ADJUSTMENTS
    assert step(state, answer("length", written=4096)).cause is blamed


@pytest.mark.parametrize(
    "cut",
    [answer("length", written=8192), refusal(400, "Please try again with higher max_tokens.")],
)
def test_a_cut_answer_is_the_models_only_if_the_limit_was_the_apps(cut):
    assert step(call(), cut).cause is Cause.OUTPUT_LIMIT
    own = step(call(max_tokens=8192), cut)
    assert (type(own), own.reply.finish) == (Accept, "length")


def test_a_refused_parameter_is_adapted_unless_the_user_chose_it():
    adapt = step(call(seed=1), refusal(400, param="seed"))
    assert (type(adapt), adapt.adjustments.rejected) == (Adapt, {"seed"})
    abort = step(call(effort="high"), refusal(400, param="reasoning_effort"))
    assert "refuses --effort high" in str(abort.error)


@pytest.mark.parametrize(
    ("text", "read", "cut"),
    [
        ("Here is more of the thread. " * 1500, 4096, True),
        ("Here is more of the thread. " * 1500, 6000, True),
        ("Here is more of the thread. " * 750, 4095, True),
        ("这是一封很长的信。" * 2000, 8192, True),
        ("Here is more of the thread. " * 1500, 9100, False),
        ("Здравствуйте, подскажите пожалуйста. " * 1000, 5500, False),
        ("x = 1" + " " * 60_000, 1500, False),
        ("Here is more of the thread. " * 600, 4096, False),
    ],
    ids=range(8),
)
def test_a_prompt_that_the_server_cut_is_told_from_one_that_tokenizes_well(text, read, cut):
    assert (step(call(text), answer(read=read)).cause is Cause.PROMPT_CUT) == cut
