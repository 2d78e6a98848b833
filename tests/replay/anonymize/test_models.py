"""With the real models. They load once for the whole file."""

import pytest
from benchmarks.anonymize import conversations
from benchmarks.anonymize.labelled import Score, is_held_out, read_chat, read_jsonl

from relevo.anonymize.for_project import Document, open_anonymizer
from relevo.anonymize.models import loading as models

pytestmark = pytest.mark.models

PASSAGES = [
    "Hola, soy Marta Quiroga y vivo en Calle Mayor 3. Mi móvil es 655 01 92 83.",
    "Thanks!",
    # Longer than privacy-filter's window of 128 tokens.
    "Dave Okafor wrote from dave@mail.test, " + "1, 2, " * 30 + "and then Ann Lee called.",
]


def score(project, rows):
    with open_anonymizer(project) as anonymizer:
        results = anonymizer.texts(row["text"] for row in rows)
    return Score.of(rows, [[(span.start, span.end) for span in spans] for _, spans in results])


@pytest.mark.parametrize("model", models.MODELS, ids=lambda model: model.network)
def test_our_forward_pass_agrees_with_transformers(model):
    import torch
    from tokenizers import Tokenizer
    from transformers import AutoModelForTokenClassification

    from relevo.anonymize.models.tagger import NETWORKS

    torch.set_num_threads(1)
    folder = models.folder_of(model)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = [tokenizer.encode(passage).ids for passage in PASSAGES]
    reference = AutoModelForTokenClassification.from_pretrained(folder)
    with torch.inference_mode():
        theirs = torch.cat(
            [reference(torch.tensor([one])).logits[0].float().softmax(-1) for one in ids]
        )
    for dtype in (torch.float32, torch.bfloat16):
        ours = torch.cat(
            NETWORKS[model.network](folder, torch.device("cpu"), dtype).probabilities(ids)
        )
        gaps = (ours - theirs).abs().amax(-1)
        assert gaps.mean() < 0.005
        assert (ours.argmax(-1) == theirs.argmax(-1)).float().mean() > 0.99


def test_messy_chat_leaks_at_most_5_percent(project):
    assert score(project, read_chat("chat-held-out.txt")).leak() <= 0.05


def test_held_out_texts_leak_at_most_3_percent(project, shared):
    rows = [row for row in read_jsonl(shared / "pii" / "texts.jsonl") if is_held_out(row)]
    result = score(project, rows)
    assert result.leak() <= 0.03 and result.over <= 0.08


def test_conversations_lose_their_values_and_keep_their_ids(project, shared):
    talks = read_jsonl(shared / "pii" / "conversations.jsonl")
    with open_anonymizer(project) as anonymizer:
        results = anonymizer.anonymize([Document(talk["messages"]) for talk in talks])
    for talk, result in zip(talks, results, strict=True):
        text = " ".join(conversations.distinct_texts([{"messages": result.value}]))
        assert conversations.survivors(talk, text) == []
        assert conversations.unmatched_ids(talk["messages"], result.value) == 0
        assert result.value[0] == talk["messages"][0]
