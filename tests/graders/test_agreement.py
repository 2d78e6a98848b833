import json

from relevo_graders import Answer, Call
from support.grading import graded

PROSE = "We will refund the whole of your order today."


def calls(*pairs):
    return Answer(tool_calls=tuple(Call(*pair) for pair in pairs))


def test_tool_calls_agree_in_any_order_and_only_with_the_same_ids():
    recorded = calls(("find", {"id": 1}), ("find", {"id": 2}))
    found = graded("same_tool", calls(("find", {"id": 2}), ("find", {"id": 1})), recorded=recorded)
    assert (found.passed, found.role) == (True, "agreement")
    for other in (
        calls(("find", {"id": 1}), ("find", {"id": 1})),
        calls(("find", {"id": 1}), ("find", {"id": 2}), ("cancel", {})),
        Answer("Done"),
    ):
        assert graded("same_tool", other, recorded=recorded).passed is False


def test_prose_and_unused_fields_are_left_out_and_a_wrong_field_is_named():
    recorded = Answer(json.dumps({"order": {"id": 7}, "reply": PROSE, "thought": "Easy."}))
    task = {"recorded": recorded, "unused_fields": ("thought",)}
    other = {"order": {"id": 7}, "reply": "No.", "thought": "Hard."}
    assert graded("same_json", json.dumps(other), **task).passed
    assert graded("same_json", json.dumps(other | {"order": {"id": 8}}), **task).field == "order.id"
    assert graded("same_json", json.dumps(other), recorded=recorded).field == "thought"
    found = graded("same_tool", calls(("find", {"id": 2})), recorded=calls(("find", {"id": 1})))
    assert found.field == "id"


def test_only_figures_taken_from_the_input_are_asked_for():
    task = {
        "transcript": "Pedido AB-48213, de 19,90 €. Plazo: 14 días. Paso 1.",
        "recorded": Answer("1. El pedido AB-48213 (19,90 €) tiene 14 días; llega en 3."),
    }
    assert graded("same_figures", "ab-48213: 14 días, 19.9 euros.", **task).passed
    assert graded("same_figures", "AB-48213: 114 días, 19,90 €.", **task).reason == "lacks “14”"
    assert graded("same_figures", "Hola", transcript="x", recorded=Answer("Son 3")) is None


def test_confirming_makes_an_expectation():
    recorded = Answer("Billing")
    assert graded("same_label", "billing", recorded=recorded).expected_label is None
    found = graded({"same_label": "confirmed"}, "shipping", recorded=recorded)
    assert (found.passed, found.role, found.expected_label) == (False, "content", "billing")
    assert (
        graded({"same_figures": "confirmed"}, "7", transcript="7", recorded=Answer("7")).role
        == "form"
    )


def test_without_a_recording():
    assert graded("same_label", "billing") is None
    assert graded({"same_label": "confirmed"}, "billing").passed is None


def test_an_added_argument_is_another_call_unless_it_is_empty():
    recorded = calls(("refund", {"id": 1, "note": PROSE}))
    for added, agrees in (({"amount": 500}, False), ({"amount": None}, True), ({}, True)):
        answer = calls(("refund", {"id": 1, "note": "Sorry."} | added))
        assert graded("same_tool", answer, recorded=recorded).passed is agrees
