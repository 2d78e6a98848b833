from pathlib import Path

import pytest

from relevo.cli.run import command
from relevo.options import RUN_OPTIONS, Experiment, Limits, Lookups, given_fields, validated
from relevo_proxy.errors import UserError


def test_the_command_and_the_python_api_give_the_same_fields():
    line = "--against a --prompt p.md --effort LOW --set top_p=0.5 --no-embeddings --resume"
    typed = command.make_context("run", line.split()).params
    keywords = {
        "against": "a",
        "prompt": Path("p.md"),
        "effort": ["low"],
        "parameters": {"top_p": 0.5},
        "embeddings": False,
        "resume": True,
    }
    for given in (typed, keywords):
        assert [validated(kind, given_fields(kind, given)) for kind in RUN_OPTIONS] == [
            Experiment(
                against=("a",), prompts=("p.md",), efforts=("low",), parameters={"top_p": 0.5}
            ),
            Lookups(resume="latest"),
            Limits(embeddings=False),
        ]


def test_a_limit_that_is_not_typed_is_not_given_so_a_resume_keeps_its_own():
    assert given_fields(Limits, command.make_context("run", ["--resume"]).params) == {}


@pytest.mark.parametrize(
    ("kind", "keyword", "value"),
    [(Experiment, "effort", "hard"), (Limits, "max_calls", 0), (Limits, "budget", float("nan"))],
)
def test_a_bad_value_is_named_by_its_option(kind, keyword, value):
    with pytest.raises(UserError, match=f"^--{keyword.replace('_', '-')}: "):
        validated(kind, given_fields(kind, {keyword: value}))
