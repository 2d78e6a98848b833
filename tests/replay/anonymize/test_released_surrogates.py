"""A suite that 0.1.0 harvested keeps its surrogates. Release 0.1.0 computed the fixture."""

import json
from pathlib import Path

import pytest

from relevo.anonymize import Anonymizer, Document

FIXTURE = Path(__file__).parents[3] / "fixtures" / "pii" / "surrogates-0.1.0.json"
RELEASED = json.loads(FIXTURE.read_text("utf-8"))
ANONYMIZER = Anonymizer(b"released")


@pytest.mark.parametrize(("kind", "value", "surrogate"), RELEASED["values"])
def test_a_key_and_a_value_give_the_released_surrogate(kind, value, surrogate):
    assert ANONYMIZER.replace_known(value, {value: kind}).value == surrogate != value


@pytest.mark.parametrize(("document", "anonymized"), RELEASED["documents"])
def test_a_conversation_is_anonymized_as_it_was(document, anonymized):
    assert ANONYMIZER.anonymize([Document(document)])[0].value == anonymized
