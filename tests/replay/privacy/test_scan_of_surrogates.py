"""The tagger may mark a surrogate together with the words beside it."""

import json

import pytest

from relevo.anonymize import Span, Tagging
from relevo.privacy.scan import scan


def reported(project, name):
    """Scan a case that lists the surrogate Baquero, with a tagger that marks all of `name`."""

    def tag(passages):
        starts = (passage.find(name) for passage in passages)
        return [[Span(at, at + len(name), "person")] if at >= 0 else [] for at in starts]

    path = project.evals / "shop" / "cases" / "a.yaml"
    path.parent.mkdir(parents=True)
    case = {"input": f"The parcel is for {name} again.", "surrogates": {"person": ["Baquero"]}}
    path.write_text(json.dumps(case))
    return [one.value for one in scan(project, tagging=Tagging(tag)).findings]


@pytest.mark.parametrize("name", ["Mr Baquero", "Mrs. Baquero", "sra baquero", "Dra. Baquero"])
def test_the_title_that_a_surrogate_keeps_is_not_reported(project, name):
    assert reported(project, name) == []


@pytest.mark.parametrize("name", ["Mrs. Olmedo", "Mrs. Olmedo Baquero", "Sra. Baquero Zorblat"])
def test_a_real_name_beside_a_title_and_a_surrogate_is_reported(project, name):
    assert name in reported(project, name)
