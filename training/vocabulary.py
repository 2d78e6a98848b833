"""Take the pretrained model's vocabulary, drop its rare pieces and compress their embeddings."""

import json
from dataclasses import dataclass
from pathlib import Path

import regex
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer, models
from torch import Tensor

_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
UNKNOWN_PIECE = 3
# The vocabulary is sorted by frequency. Each kind of piece is kept up to a rank.
_RANK_LIMITS = [
    (regex.compile(r"▁?.|▁\p{Lu}\p{Ll}+|\p{Han}+"), 250_000),
    (regex.compile(r"▁?[\p{Latin}\p{Cyrillic}\p{Common}]+"), 140_000),
    (regex.compile(r".+"), 40_000),
]
# Each byte of a compressed embedding stands for this many numbers.
_GROUP = 3


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer, and its pieces' embeddings under product quantization."""

    tokenizer: Tokenizer
    codes: Tensor
    codebook: Tensor
    scales: Tensor
    mean: Tensor

    @classmethod
    def build(cls, weights: dict[str, Tensor]) -> "Vocabulary":
        pieces = json.loads(_download("tokenizer.json").read_bytes())["model"]["vocab"]
        kept = [
            rank
            for rank, (piece, _) in enumerate(pieces)
            if any(rank < limit and kind.fullmatch(piece) for kind, limit in _RANK_LIMITS)
        ]
        scored = [(pieces[rank][0], round(pieces[rank][1], 2)) for rank in kept]
        tokenizer = Tokenizer(models.Unigram(scored, UNKNOWN_PIECE))
        embeddings = weights["embeddings.word_embeddings.weight"][kept]
        mean = embeddings.mean(0)
        scales = (embeddings - mean).std(1, keepdim=True)
        groups = ((embeddings - mean) / scales).reshape(-1, _GROUP)
        codebook = _cluster(groups[:: len(groups) // 200_000])
        codes = _nearest(groups, codebook).reshape(len(kept), -1).to(torch.uint8)
        return cls(tokenizer, codes, codebook, scales, mean)

    def embeddings(self) -> Tensor:
        return self.codebook[self.codes.int()].flatten(1) * self.scales + self.mean


def pretrained_weights() -> dict[str, Tensor]:
    return load_file(_download("model.safetensors"))


def _download(name: str) -> Path:
    return Path(hf_hub_download(_MODEL, name, revision=_REVISION))


def _cluster(points: Tensor) -> Tensor:
    """Find 256 centres by k-means."""
    centres = points[:256]
    for _ in range(25):
        nearest = _nearest(points, centres)[:, None].expand_as(points)
        centres = centres.scatter_reduce(0, nearest, points, "mean", include_self=False)
    return centres


def _nearest(points: Tensor, centres: Tensor) -> Tensor:
    lengths = centres.square().sum(1)
    nearest = torch.empty(len(points), dtype=torch.int64)
    for chunk, out in zip(points.split(512), nearest.split(512), strict=True):
        # numpy finds a minimum several times faster than torch does.
        distances = torch.addmm(lengths, chunk, centres.T, alpha=-2).numpy()
        distances.argmin(1, out=out.numpy())
    return nearest
