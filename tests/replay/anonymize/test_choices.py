"""A classifier's labels and a question's options stay, even if the tagger takes them for names."""

import re

import pytest

from relevo.anonymize import Anonymizer, Document, Span, Tagging
from support.anonymizing import anonymized

LABELS = {"person": r"Spam|Ham\b|Queja|Troca|Cobrança|Livraison|billing|Sunny|Oluwaseun|Sim|Жалоба"}


@pytest.mark.parametrize(
    "value",
    [
        ["Labels: Spam, Ham or Phishing.", "Lunch at noon?", "Ham"],
        ["Clasifica en Envío, Devolución o Queja.", "Queja"],
        "Categorias: Cobrança | Troca",
        "Choose one:\n- Livraison\n- Facturation",
        ["Is it toxic? Sim ou Não", "Sim"],
        ["Категории: Жалоба, Вопрос, Отзыв", "Жалоба"],
        ["I was charged twice", "billing"],
        ["Lunch at noon?", {"expected": "Ham"}],
    ],
)
def test_labels_stay(value):
    assert anonymized(value, LABELS) == value


@pytest.mark.parametrize(
    "text", ["Oluwaseun", "Cc: Legal, Finance, Oluwaseun", "Hi, Sunny, thanks", "Ask Ham about it"]
)
def test_a_name_that_stands_like_a_label_is_replaced(text):
    assert not re.search("Oluwaseun|Sunny|Ham", anonymized(text, LABELS))


@pytest.mark.parametrize("options", ["A. {}\nB. {}", "A) {} B) {}", "(a) {} (b) {}"])
def test_the_letters_of_options_stay(options):
    new = anonymized(options.format("Ana Ruiz", "Eva Gil"), {"person": r"(?s).+"})
    assert re.fullmatch(re.escape(options).replace(r"\{\}", r"\w+ \w+"), new)
    assert not re.search("Ana|Ruiz|Eva|Gil", new)


def test_a_table_keeps_its_amounts_and_cities_but_not_its_ids():
    table = "ref;city;balance;qty;unit;sum\n48213;Bergen;15200;10;1875;18750"
    new = anonymized(table, {"order_id": r"\d{4,}", "person": "Bergen"})
    assert new.endswith(";Bergen;15200;10;1875;18750") and "48213" not in new


def test_a_full_name_of_ordinary_words_is_replaced_even_as_an_answer_key():
    assert "Brown" not in str(anonymized({"expected": "Will Brown"}, {"person": "Will Brown"}))


def test_words_beside_a_name_stay():
    new = anonymized("Bill to: Halina pays", {"person": "Bill|Halina pays"})
    assert re.fullmatch(r"Bill to: (?!Halina)\w+ pays", new)


def test_an_ordinary_word_is_a_name_when_a_name_was_asked_for():
    talk = [
        {"role": "assistant", "content": "And your last name, please?"},
        {"role": "user", "content": "Kettle"},
    ]
    assert "Kettle" not in str(anonymized(talk, {"person": "Kettle"}))
    talk[0]["content"] = "Which product broke?"
    assert anonymized(talk, {"person": "Kettle"}) == talk


@pytest.mark.parametrize(
    ("word", "score", "stays"), [("Price", 0.1, True), ("Price", 0.6, False), ("Mark", 0.1, False)]
)
def test_a_weak_guess_stays_if_it_is_also_used_as_a_word_and_is_no_usual_name(word, score, stays):
    value = [f"{word}: 121", f"What was the {word.lower()} again?"]
    guess = Span(0, len(word), "person", score)
    tagging = Tagging(lambda texts: [[guess] if word in text else [] for text in texts])
    messages = [{"role": "user", "content": text} for text in value]

    (done,) = Anonymizer(b"key", None, tagging).anonymize([Document(messages)])

    assert (done.value == messages) is stays
