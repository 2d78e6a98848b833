import json

import pytest

from relevo.anonymize import Anonymizer, Document, Span, Tagging
from relevo.anonymize.tagging import TagCache
from support.anonymizing import anonymized


@pytest.fixture
def read():
    return []


@pytest.fixture
def open_with(read, tmp_path):
    """Make an anonymizer whose tagger knows one name, and notes what it reads."""

    def tag_batch(passages):
        read.extend(passages)
        starts = (passage.find("Zorblat") for passage in passages)
        return [[Span(at, at + 7, "person")] if at >= 0 else [] for at in starts]

    def make(fingerprint="one"):
        cache = TagCache(tmp_path, b"key", fingerprint)
        return Anonymizer(b"key", None, Tagging(tag_batch, cache=cache))

    return make


def test_a_passage_is_read_once_and_the_cache_holds_no_text(open_with, read, tmp_path):
    message = "The parcel that you asked about went to Zorblat instead of you."
    history = [{"content": message}, {"result": message}, json.dumps({"note": message})]
    documents = [Document(history), Document(f"Hello.\n\n{message}")]
    first = open_with().anonymize(documents)
    assert open_with().anonymize(documents) == first and "Zorblat" not in str(first)
    assert sorted(read) == ["Hello.", message]
    assert not any(b"Zorblat" in file.read_bytes() for file in tmp_path.iterdir())


def test_another_tagger_does_not_use_the_cache(open_with, read):
    for fingerprint in ("one", "two"):
        open_with(fingerprint).texts(["It went to Zorblat."])
    assert len(read) == 2


def test_only_what_no_key_settles_is_read_and_a_short_value_comes_with_its_key(open_with, read):
    value = {"first_name": "Ana", "flight_number": "HAT136", "seats": 2, "signedBy": "Zorblat"}
    (done,) = open_with().anonymize([Document(value)])
    assert read == ["signed by: Zorblat"] and done.value["signedBy"] != "Zorblat"


def test_a_tagger_that_fails_gives_no_result():
    with pytest.raises(ZeroDivisionError):
        Anonymizer(b"key", None, Tagging(lambda _: 1 / 0)).texts(["It went to Zorblat."])


def test_a_rule_names_a_value_before_the_taggers_guess():
    alone = anonymized("pedido 48213")
    assert anonymized(["pedido 48213", "es 48213"], {"address": r"\d+"}) == [
        alone,
        alone.replace("pedido", "es"),
    ]


def test_a_guess_that_runs_into_an_address_leaves_it_an_address():
    new = anonymized("Zorb Lat zl@correo.es", {"person": "Zorb Lat zl"})
    assert "Zorb" not in new and "@example." in new
