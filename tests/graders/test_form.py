import pytest

from relevo_graders import Answer, Call
from support.grading import graded

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
TASK = {
    "question": "Hola, ¿cuánto tiempo tengo para devolver el pedido?",
    "tools": {"find": SCHEMA, "broken": {"type": "nonsense"}},
    "output_schema": SCHEMA,
    "failed": Answer("Billing."),
    "earlier_calls": (Call("find", {"id": 1}),),
}


def calling(name, arguments):
    return Answer(tool_calls=(Call(name, arguments),), finish="tool_calls")


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        ("finishes", Answer("Sí"), Answer("S", finish="length")),
        ("not_empty", calling("find", {}), Answer(" \n")),
        ("no_refusal", Answer("Lo siento, son 14 días."), Answer("No puedo ayudarte con eso.")),
        ("no_refusal", Answer("Sí"), Answer(finish="refusal")),
        ("valid_json", Answer('{"id": 1}'), Answer('{"id": "Marta"}')),
        ("valid_json", calling("find", {}), Answer('```json\n{"id": 1}\n```')),
        ("valid_tools", calling("find", {"id": 1}), calling("find", {"id": "Marta"})),
        ("valid_tools", calling("broken", {}), calling("Marta", {})),
        ("valid_tools", Answer("Sí"), calling("find", '{"id": Marta')),
        ("no_repeat", calling("find", {"id": 2}), calling("find", {"id": 1})),
        ("not_again", Answer("shipping"), Answer("billing")),
        ("same_language", Answer("OK"), Answer("You have fourteen days to return your order.")),
    ],
)
def test_each_check_tells_good_from_bad_and_quotes_no_answer(check, good, bad):
    assert graded(check, good, **TASK).passed is True
    found = graded(check, bad, **TASK)
    assert (found.passed, found.role) == (False, "form")
    assert "Marta" not in found.reason


def test_a_short_line_is_not_taken_for_a_neighbouring_language():
    spanish = "Hola, Eustaquio. Por esa parte del pedido 59472 te devolvemos 24.50 euros."
    portuguese = "Olá, a sua encomenda não chegou porque a morada está errada. " * 4
    assert graded("same_language", spanish, **TASK).passed
    assert graded("same_language", TASK["question"], question=spanish).passed
    assert graded({"language": "es"}, spanish).passed
    assert graded({"language": "es"}, portuguese).passed is False
    assert graded("same_language", portuguese, question=f"{TASK['question']} " * 5).passed is False
