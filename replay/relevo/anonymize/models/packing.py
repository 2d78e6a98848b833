"""Running many short texts as one long row of tokens, with padding only inside attention."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from typing import Any

import torch

_BUCKET_TOKENS = 1024


def best_device() -> tuple[torch.device, torch.dtype]:
    """bfloat16 is four times faster where hardware has it, and far slower where it is emulated."""
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.device("cuda"), torch.bfloat16 if native else torch.float32
    if torch.backends.mps.is_available():
        return torch.device("mps"), torch.float32
    native = torch.cpu._is_avx512_bf16_supported()
    return torch.device("cpu"), torch.bfloat16 if native else torch.float32


def labels_in(config: Mapping[str, Any]) -> list[str]:
    return [config["id2label"][str(number)] for number in range(len(config["id2label"]))]


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


class Packed:
    def __init__(self, texts: Sequence[Sequence[int]], device: torch.device) -> None:
        self.lengths = [len(text) for text in texts]
        self.ids = torch.tensor([token for text in texts for token in text], device=device)
        self.positions = torch.cat([torch.arange(n, device=device) for n in self.lengths])
        self.buckets = list(self._buckets(device))
        """Texts of about one length: their rows as a padded matrix, and which of those are real."""

    def _buckets(self, device: torch.device) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        texts = sorted(zip(self.lengths, accumulate(self.lengths, initial=0), strict=False))
        # There is always a spare column, which privacy-filter uses for its attention sink.
        for width, group in groupby(texts, key=lambda text: round_up(text[0] + 1, 16)):
            columns = torch.arange(width, device=device)
            alike = torch.tensor(list(group), device=device)
            for bucket in alike.split(max(_BUCKET_TOKENS // width, 1)):
                real = columns < bucket[:, :1]
                yield (bucket[:, 1:] + columns) * real, real
