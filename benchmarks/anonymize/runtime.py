"""Our forward passes beside transformers', on the same passages and one thread."""

import time

from benchmarks.harness import print_table
from relevo.anonymize.models import loading as models

_BATCH = 32


def print_comparison(passages: list[str]) -> None:
    import torch
    from transformers import AutoModelForTokenClassification, PreTrainedTokenizerFast

    torch.set_num_threads(1)
    passages = sorted(passages, key=len)
    kb = sum(map(len, passages)) / 1000
    rows = []
    for model, tagger in zip(models.MODELS, models.load(), strict=True):
        folder = models.folder_of(model)
        theirs = AutoModelForTokenClassification.from_pretrained(folder)
        tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
        tokenizer.pad_token_id = theirs.config.pad_token_id
        start = time.process_time()
        tagger.tag(passages)
        middle = time.process_time()
        with torch.inference_mode():
            for first in range(0, len(passages), _BATCH):
                batch = tokenizer(
                    passages[first : first + _BATCH], padding=True, return_tensors="pt"
                )
                theirs(batch["input_ids"], attention_mask=batch["attention_mask"])
        ours_s, theirs_s = middle - start, time.process_time() - middle
        rows.append([model.repository, kb / ours_s, kb / theirs_s, theirs_s / ours_s])
    print_table(["KB per CPU-second", "Relevo", "transformers", "Ratio"], rows)
