import pytest

from relevo.cases import task_of
from relevo_graders import Answer, Call, Services, grade
from support.harvesting import TOOLS, Recorder, tool_call

QUESTION = "Hola, ¿cuánto tiempo tengo para devolver una camisa que compré ayer?"
GOOD = "Tienes 14 días para devolver la camisa, y la devolución es gratuita."
JSON = {"response_format": {"type": "json_object"}}


@pytest.fixture
def traffic(project):
    return Recorder(project)


def roles(case):
    return {check.grader: check.role for check in case.checks}


async def failed(case, answer):
    grades = await grade(case.checks, task_of(case), answer, Services())
    return {one.grader for one in grades if one.passed is False}


async def test_likeness_to_the_recording_is_only_agreement(traffic):
    exchange = traffic.chat(QUESTION, GOOD)
    summary = traffic.harvest()
    case = traffic.case(exchange)
    assert set(roles(case).values()) == {"form", "agreement"}
    assert summary.without_substance == (case.id,)
    assert await failed(case, Answer(GOOD)) == set()
    assert await failed(case, Answer(GOOD.replace("14", "30"))) == {"same_figures"}
    english = "You have 14 days to return the shirt, and the return is free of charge."
    assert "same_language" in await failed(case, Answer(english))


def test_a_translator_may_change_language(traffic):
    exchange = traffic.chat(QUESTION, "Hello, how long do I have to return a shirt that I bought?")
    traffic.harvest()
    assert "same_language" not in roles(traffic.case(exchange))


def test_positive_feedback_confirms_a_tool_call(traffic):
    call = tool_call("find_order", number="48213")
    plain, liked = (traffic.chat(f"{q} pedido 48213", call, body=TOOLS) for q in ("Mi", "El"))
    traffic.feedback(liked, True)
    assert traffic.harvest().without_substance == ()
    assert roles(traffic.case(plain))["same_tool"] == "agreement"
    assert roles(traffic.case(liked))["same_tool"] == "content"


def test_a_classification_site_compares_labels(traffic):
    prompt = "Classify the ticket as billing or shipping. Reply with the label and nothing else."
    for number in range(8):
        last = traffic.chat(f"ticket {number}", ["billing", "shipping"][number % 2], system=prompt)
    traffic.harvest()
    assert roles(traffic.case(last))["same_label"] == "agreement"
    assert "rouge_l" not in roles(traffic.case(last))


@pytest.mark.parametrize(
    ("check", "bad", "good"),
    [
        ("finishes", {"answer": "Tienes 14", "finish": "length"}, Answer(GOOD)),
        ("not_empty", {"answer": ""}, Answer(GOOD)),
        ("no_refusal", {"answer": "I'm sorry, but I can't help with that request."}, Answer(GOOD)),
        ("valid_json", {"answer": "{days: 14", "body": JSON}, Answer('{"days": 14}')),
        (
            "valid_tools",
            {"answer": tool_call("find_order"), "body": TOOLS},
            Answer(tool_calls=(Call("find_order", {"number": "1"}),)),
        ),
    ],
)
async def test_a_failure_expects_to_be_gone_and_is_no_reference(traffic, check, bad, good):
    exchange = traffic.chat(QUESTION, **bad)
    traffic.harvest()
    case = traffic.case(exchange)
    assert check in await failed(case, case.recorded.answer)
    assert await failed(case, good) == set()
    assert "agreement" not in roles(case).values()
    assert task_of(case).recorded is None


@pytest.mark.parametrize(
    ("expected", "grader"), [(None, "must"), ("returns", "label"), (GOOD, "reference")]
)
async def test_negative_feedback_gives_the_expectation(traffic, expected, grader):
    exchange = traffic.chat(QUESTION, "Tienes un año entero.")
    traffic.feedback(exchange, False, note="Wrong window", expected=expected)
    traffic.harvest()
    case = traffic.case(exchange)
    assert [name for name, role in roles(case).items() if role != "form"] == [grader]
    assert "not_again" in await failed(case, case.recorded.answer)


def test_later_feedback_reaches_a_case_and_keeps_its_edits(traffic):
    exchange = traffic.chat(QUESTION, GOOD)
    traffic.harvest(accept=True)
    path = traffic.case(exchange).path
    mine = "  - contains: 14  # the policy\n"
    path.write_text(path.read_text("utf-8").replace("  - no_refusal\n", mine), "utf-8")
    traffic.feedback(exchange, False, note="Ask marta.quintana@correo.es", expected="returns")

    assert "--accept" in traffic.harvest().notes[-1]
    case = traffic.case(exchange)
    assert (list(case.signals), case.note) == (["feedback"], None)
    assert not {"rouge_l", "no_refusal", "label"} & roles(case).keys()

    traffic.harvest(accept=True)
    case = traffic.case(exchange)
    assert {"label", "not_again"} <= roles(case).keys()
    assert "must" not in roles(case)
    assert case.note == f"Ask {case.surrogates['email'][0]}"
    assert mine in path.read_text("utf-8")
    assert traffic.harvest().notes == ()


def test_a_form_that_only_some_of_a_call_sites_answers_have_is_not_required(traffic):
    exchanges = [
        traffic.chat(f"{QUESTION} Pedido {n}.", GOOD if n else '{"days": 14}') for n in range(4)
    ]
    traffic.harvest()
    assert "valid_json" not in roles(traffic.case(exchanges[0]))


def test_a_scratchpad_is_listed_as_unused_and_a_reason_is_not(traffic):
    answer = '{"reasoning": "They ask about the return window.", "reason": "Policy", "days": 14}'
    exchange = traffic.chat(QUESTION, answer)
    summary = traffic.harvest()
    assert task_of(traffic.case(exchange)).unused_fields == ("reasoning",)
    assert summary.without_substance == ()
