"""Text in, each model's opinion of each token out."""

from collections.abc import Sequence
from pathlib import Path

import torch
from tokenizers import Tokenizer

from relevo.anonymize.models.distilbert import DistilBert
from relevo.anonymize.models.opinions import Tag
from relevo.anonymize.models.packing import best_device
from relevo.anonymize.models.privacy_filter import PrivacyFilter

NETWORKS: dict[str, type[PrivacyFilter | DistilBert]] = {
    "privacy-filter": PrivacyFilter,
    "distilbert": DistilBert,
}
_FLOOR = 0.02


class Tagger:
    def __init__(self, network: str, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._network = NETWORKS[network](folder, *best_device())
        # B-PER and I-PER are one label here: spans are rebuilt from whole words.
        plain = [label.partition("-")[2] for label in self._network.labels]
        self._labels = sorted(set(plain) - {""})
        self._sums = torch.tensor([[float(p == label) for label in self._labels] for p in plain])

    def tag(self, passages: Sequence[str]) -> list[list[Tag]]:
        encoded = [self._tokenizer.encode(passage) for passage in passages]
        rows = self._network.probabilities([one.ids for one in encoded])
        tags = []
        for one, probabilities in zip(encoded, rows, strict=True):
            chances, offsets = probabilities @ self._sums, one.offsets
            likely = chances >= _FLOOR
            found = zip(likely.nonzero().tolist(), chances[likely].tolist(), strict=True)
            tags.append([(*offsets[at], self._labels[n], round(100 * p)) for (at, n), p in found])
        return tags
