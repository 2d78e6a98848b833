from concurrent.futures import ThreadPoolExecutor

import pytest

from relevo.anonymize.anonymizer import Anonymizer, Document
from relevo.anonymize.models.scanner import Scanner
from relevo.anonymize.scan_cache import Scans


@pytest.fixture
def batches():
    return []


@pytest.fixture
def anonymizer(batches, tmp_path):
    """Its model knows one name, and notes what it is sent."""

    def tag_batch(passages):
        batches.append(passages)
        starts = (passage.find("Zorblat") for passage in passages)
        return [[(at, at + 7, "private_person", 99)] if at >= 0 else [] for at in starts]

    with ThreadPoolExecutor(1) as executor:
        yield Anonymizer(b"key", None, Scanner(tag_batch, executor, Scans(tmp_path, b"key")))


def test_a_passage_is_read_once_and_the_cache_holds_no_text(anonymizer, batches, tmp_path):
    message = "The parcel went to Zorblat instead."
    documents = [Document([message, message]), Document(message)]
    first = anonymizer.anonymize(documents)
    assert anonymizer.anonymize(documents) == first and "Zorblat" not in first[1].value
    assert batches == [[message]]
    assert not any(b"Zorblat" in file.read_bytes() for file in tmp_path.iterdir())


def test_text_that_can_hold_nothing_is_not_sent(anonymizer, batches):
    value = ["Where is my parcel? It costs $25.", {"first_name": "Ana", "flight_number": "HAT136"}]
    anonymizer.anonymize([Document(value)])
    assert batches == []


@pytest.mark.parametrize("padding", range(380, 460, 7))
def test_a_name_at_the_edge_of_a_passage_is_read_whole(anonymizer, padding):
    text = ("Qq " * 200)[:padding] + " x Zorblat x " + "and so on " * 60
    assert "Zorblat" not in anonymizer.texts([text])[0][0]


def test_batches_do_not_depend_on_the_order_of_documents(anonymizer, batches, tmp_path):
    texts = [f"It went to Zorblat on day {'x' * (n % 90)} of week {n % 97}." for n in range(600)]
    anonymizer.texts(texts)
    forwards = batches.copy()
    batches.clear()
    for file in tmp_path.iterdir():
        file.unlink()
    anonymizer.texts(reversed(texts))
    assert batches == forwards and len(batches) > 1


def test_a_model_that_fails_gives_no_result():
    with ThreadPoolExecutor(1) as executor, pytest.raises(ZeroDivisionError):
        Anonymizer(b"key", None, Scanner(lambda _: 1 / 0, executor)).texts(["It went to Zorblat."])
