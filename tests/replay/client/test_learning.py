"""A whole run against a model that the rules do not know."""

from support.lab import right
from support.provider import Refused, Said


def test_a_refused_effort_is_replaced_by_the_nearest(lab):
    lab.recorded(12, body={"reasoning_effort": "none", "max_tokens": 50})

    def always_reasons(call):
        if call.model == "new" and call.body.get("reasoning_effort") in ("none", "minimal"):
            return Refused(400, "Unsupported value for this model.", "reasoning_effort")
        return right(call)

    lab.provider.answer = always_reasons
    report = lab.replay()
    assert report.candidates[0].pass_rate.value == 1
    answered = lab.calls("new")[2:]
    assert [(c.body["reasoning_effort"], c.max_tokens) for c in answered] == [("low", 2098)] * 12
    assert any("refused the effort none" in note for note in report.notes)


def test_a_model_that_reasons_unasked_gets_room_and_is_not_called_worse(lab):
    lab.recorded(12, body={"max_tokens": 20})

    def reasons_first(call):
        if call.model == "new" and call.max_tokens < 1000:
            return Said("<think>Let me see", output=call.max_tokens, truncated=True)
        return right(call)

    lab.provider.answer = reasons_first
    report = lab.replay()
    assert report.candidates[0].pass_rate.value == 1
    assert {call.max_tokens for call in lab.calls("old")} == {20}
    assert sum(call.max_tokens > 20 for call in lab.calls("new")) == 12
    assert all("includes reasoning" in " ".join(t.changes) for t in lab.run().trials if t.side)


def test_penalties_that_are_refused_without_a_name_are_dropped(lab):
    lab.configure(dialect="gemini")
    lab.recorded(3, body={"frequency_penalty": 0.3, "presence_penalty": 0.1})
    refusal = Refused(400, "Penalty is not enabled for this model")
    lab.provider.answer = lambda call: refusal if "Penalty" in str(call.body) else right(call)
    assert lab.replay().candidates[0].pass_rate.value == 1
