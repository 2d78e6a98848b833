import random

import pytest
from training.examples import PERSONAL, Example, Kind, Span
from training.formats import mark_handles, read_brat, read_conll, split_lines
from training.scoring import Score


def labelled(example):
    return [(text, kind) for text, kind in example.parts() if kind]


def test_conll_words_are_joined_with_ordinary_spacing():
    (example,) = read_conll("Ask O\nAna B-PER\nRuiz I-PER\n( O\nVigo B-LOC\n) O\n. O\n")
    assert example.text == "Ask Ana Ruiz (Vigo)."
    assert labelled(example) == [("Ana Ruiz", Kind.NAME), ("Vigo", Kind.OTHER)]


def test_conll_keeps_the_text_that_it_gives_despite_contractions():
    rows = ["Casa O", "de O", "o O", "Rui B-PER", "de I-PER", "a I-PER", "Costa I-PER"]
    (example,) = read_conll("\n".join(["# text = Casa do Rui da Costa", *rows]))
    assert example.text == "Casa do Rui da Costa"
    assert labelled(example) == [("Rui da Costa", Kind.NAME)]


def test_a_handle_is_a_user_name_whatever_its_label():
    (tweet,) = read_conll("hi O\n@ B-ORG\nana_r B-ORG\n")
    assert labelled(mark_handles(tweet)) == [("ana_r", Kind.USERNAME)]


def test_labels_follow_a_document_into_its_lines():
    document = read_brat("Hello\nAna came", "T1\tPERSON 6 9\tAna\n", {"PERSON": Kind.NAME})
    assert [labelled(line) for line in split_lines(document, 1)] == [[], [("Ana", Kind.NAME)]]


def test_a_value_leaks_if_one_letter_is_left_and_places_are_neutral():
    example = Example("Ana Ruiz in Vigo", (Span(0, 8, Kind.NAME), Span(12, 16, Kind.OTHER)))
    assert Score.of([example], [[(0, 3), (4, 8)]]).leak == 0
    partial = Score.of([example], [[(1, 16)]])
    assert (partial.leak, partial.over) == (1, 2 / 12)


def test_generated_examples_have_every_slot_filled():
    pytest.importorskip("wordfreq")
    from training.generated import Generator
    from training.names import Names
    from training.people import People

    rng = random.Random(0)
    generator = Generator(People(Names(["Ana"], ["Ruiz", "王"]), ["王建国"], rng), rng)
    methods = ["message", "email", "record", "table", "machine_text", "bare_value"]
    examples = [getattr(generator, method)() for method in methods for _ in range(100)]
    assert any(example.is_personal for example in examples)
    for example in examples:
        assert "{name}" not in example.text and "‹" not in example.text
        assert all(text.strip() for text, kind in example.parts() if kind in PERSONAL)
