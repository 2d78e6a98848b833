import json
import random
import shutil
import subprocess
import sys
from itertools import pairwise

import pytest

from relevo.local_models.tagger import SHIPPED, Tagger
from relevo_proxy.errors import UserError


@pytest.fixture(scope="module")
def tagger():
    return Tagger.load()


@pytest.fixture
def folder(tmp_path):
    """A model's folder in which a test may replace files."""
    for path in SHIPPED.iterdir():
        shutil.copy(path, tmp_path)
    return tmp_path


def found(tagger, text):
    return [(text[span.start : span.end], span.kind) for span in tagger.tag([text])[0]]


def change_config(folder, **changes):
    """Edit the config, and save it with a byte order mark as some editors do."""
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes), "utf-8-sig")


@pytest.mark.parametrize(
    ("text", "value", "kind"),
    [
        ("Yesterday Olivia Lindqvist asked for a refund.", "Olivia Lindqvist", "name"),
        ("hi its olivia lindqvist again", "olivia lindqvist", "name"),
        ("Ya vino Marta Quintanilla a la tienda.", "Marta Quintanilla", "name"),
        ("Ontem o João Figueiredo pediu o reembolso.", "João Figueiredo", "name"),
        ("Hier, Élodie Marchand a rendu le colis.", "Élodie Marchand", "name"),
        ("Gestern hat Jürgen Weidner angerufen.", "Jürgen Weidner", "name"),
        ("Вчера звонила Ольга Смирнова из банка.", "Ольга Смирнова", "name"),
        ("请把合同交给王建国。", "王建国", "name"),
        ("Leave it at 48 Alder Road please.", "48 Alder Road", "address"),
        ("My booking reference is QX7T2B.", "QX7T2B", "id"),
        ("my password is Tulip2931 and it fails", "Tulip2931", "secret"),
    ],
)
def test_finds_each_kind_and_language(tagger, text, value, kind):
    assert found(tagger, text) == [(value, kind)]


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "@staticmethod\ndef area(w, h):\n    return w * h\n",
        "SELECT name, city FROM staff WHERE age > 30;",
        "What is 48291736 + 1000?",
        "The parcel left the warehouse on Monday.",
    ],
)
def test_leaves_impersonal_text(tagger, text):
    assert found(tagger, text) == []


def test_finds_a_name_wherever_the_windows_fall(tagger):
    for count in range(100, 135, 3):
        text = "and so " * (count // 2) + "on. " * (count % 2) + "Then Olivia Lindqvist called."
        ((value, kind),) = found(tagger, text + " It was late." * 10)
        assert value.endswith("Olivia Lindqvist") and kind == "name"


def test_a_result_does_not_depend_on_the_other_texts(tagger):
    texts = ["Ask Priya about it.", "9" * 50, "Ask Priya about it.", "Dear Mr. Okafor,"]
    assert tagger.tag(texts) == [tagger.tag([text])[0] for text in texts]


def test_spans_are_ordered_whole_words_within_a_line(tagger):
    rng = random.Random(0)
    bits = ["Ana", "Ruiz", "王伟", "𠮷", "é", "😀", "\ud83d", "\0", "4471", "ﷺ", *" \n_.-'@"]
    texts = ["".join(rng.choices(bits, k=rng.randint(1, 60))) for _ in range(100)]
    results = tagger.tag(texts)
    assert sum(map(len, results)) > 50
    for text, spans in zip(texts, results, strict=True):
        assert all(first.end <= second.start for first, second in pairwise(spans))
        for start, end, kind, score in spans:
            assert 0 <= start < end <= len(text)
            assert kind in tagger.kinds and 0 < score <= 1
            assert "\n" not in text[start:end]
            for edge in (text[max(start - 1, 0) : start + 1], text[end - 1 : end + 1]):
                assert not (len(edge) == 2 and edge.isascii() and edge.isalnum())


def test_a_long_unbroken_string_is_one_word(tagger):
    for text in ("a1B" * 300_000, "=" * 1_000_000):
        assert tagger.score_words(text)[0] == [(0, len(text))]


def test_runs_without_torch():
    script = (
        "import sys; from relevo.local_models.tagger import Tagger; Tagger.load().tag(['Hi Ana']);"
        "assert not {'torch', 'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_shipped_model_is_at_most_40_mb():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 40_000_000


def test_another_folder_has_its_own_labels_and_fingerprint(tagger, folder):
    labels = [label.replace("address", "place") for label in tagger.config.labels]
    change_config(folder, labels=labels, thresholds=dict.fromkeys(labels[1:], 0.5))
    other = Tagger.load(folder)
    assert found(other, "Leave it at 48 Alder Road please.") == [("48 Alder Road", "place")]
    assert other.fingerprint != tagger.fingerprint


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent.config\.json cannot be read"):
        Tagger.load(tmp_path / "absent")


@pytest.mark.parametrize("name", ["config.json", "model.onnx", "tokenizer.json", "words.json"])
def test_a_damaged_file_is_named(folder, name):
    (folder / name).write_text("not this")
    with pytest.raises(UserError, match=f"{name} (is damaged|cannot be used)"):
        Tagger.load(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"thresholds": {"name": 0.5}}, "one entry for each"),
        ({"neighbour_threshold": 7}, "neighbour_threshold"),
        ({"format": 2}, "newer"),
        ({"window": 512}, "model.onnx cannot be used"),
        ({"labels": ["none", "name"], "thresholds": {"name": 0.5}}, "each of the 2 `labels`"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(folder, changes, message):
    change_config(folder, **changes)
    with pytest.raises(UserError, match=message):
        Tagger.load(folder)
