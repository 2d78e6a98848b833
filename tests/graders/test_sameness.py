import json
import random

import pytest

from relevo_graders import Answer, Call, canonical_arguments, differences, same_answer

SAME = [
    ('{"a": 1, "b": [2.50, null]}', '{\n "b": [25e-1, null],\n "a": 1.0\n}\n'),
    ('{"a": "\\u00e9"}', '{"a": "é"}'),
    ("select count(*) n from t where a != 1;", "SELECT COUNT(*) AS n\nFROM t\nWHERE a <> 1"),
    (
        "select a from t inner join u on x=y order by a asc",
        "SELECT a FROM t JOIN u ON x = y ORDER BY a",
    ),
    ("```sql\nselect `a` from t\n```", "```sql\nSELECT `a`\nFROM t;\n```"),
    ('{"q": "select a from t"}', '{"q": "SELECT a FROM t"}'),
]
DIFFERENT = [
    ('{"a": true}', '{"a": 1}'),
    ('{"a": "1"}', '{"a": 1}'),
    ('{"a": null}', "{}"),
    ("[1, 2]", "[2, 1]"),
    (f"[{10**40}]", f"[{10**40 + 1}]"),
    ("[0.10000000000000000001]", "[0.1]"),
    ('{"a": "Yes"}', '{"a": "yes"}'),
    ('{"code": "if a:\\n  b"}', '{"code": "if a:\\n b"}'),
    ("3.10", "3.1"),
    ('```json\n{"a": 1}\n```', '{"a": 1}'),
    ("SELECT a FROM t", "DELETE FROM t"),
    ("SELECT a FROM t WHERE b = 'x y'", "SELECT a FROM t WHERE b = 'X y'"),
    ("SELECT a FROM t ORDER BY a", "SELECT a FROM t ORDER BY a NULLS LAST"),
    ("SELECT a FROM t", "SELECT a FROM t; DROP TABLE t"),
    ("Select one from stock -- it is free", "Select one from stock -- it is not free"),
    ("Select the size you want from the list.", "select the size you want FROM the list."),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_layout_does_not_count(one, other):
    assert same_answer(Answer(one), Answer(other))


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_everything_else_counts(one, other, caplog):
    assert not same_answer(Answer(one), Answer(other))
    assert not caplog.records


def test_parallel_calls_match_in_any_order_and_by_count():
    a, b = Call("get", {"id": 1}, "call_1"), Call("get", {"id": 2})
    assert same_answer(Answer("", (a, b)), Answer("", (b, Call("get", {"id": 1.0}, "call_9"))))
    assert not same_answer(Answer("", (a, a)), Answer("", (a,)))
    assert a == Call("get", {"id": 1})


def test_differences_name_their_fields():
    one = Answer('{"why": "a", "x": [{"why": 1}]}', (Call("pay", {"to": 1, "why": "a"}),))
    other = Answer('{"why": "b", "x": [{"why": 2}]}', (Call("pay", {"to": 2}), Call("log", {})))
    found = [(each.tool, each.path) for each in differences(one, other, ["why"])]
    assert found == [(None, ("x", 0, "why")), ("pay", ("to",)), ("log", ())]
    assert same_answer(Answer(one.text), Answer(other.text), ["why", "x.why"])


def test_an_answer_that_was_cut_off_differs():
    assert not same_answer(Answer("a"), Answer("a", finish="length"))


def test_the_lookup_key_agrees_with_sameness():
    rng = random.Random(0)

    def value(depth):
        if depth == 0 or rng.random() < 0.5:
            return rng.choice([0, 1, 1.0, True, "1", None])
        if rng.random() < 0.5:
            return [value(depth - 1)]
        return {key: value(depth - 1) for key in rng.sample("ab", rng.randint(0, 2))}

    for _ in range(1000):
        one, other = [value(2)], [value(2)]
        same = same_answer(Answer(json.dumps(one)), Answer(json.dumps(other)))
        assert same == (canonical_arguments(one) == canonical_arguments(other))
