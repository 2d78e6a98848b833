"""The forward pass of a DistilBERT token classifier, held to transformers' by a test."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn import functional

from relevo.anonymize.models.packing import Packed, labels_in


class DistilBert:
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        self._config = json.loads((folder / "config.json").read_text())
        self._weights = {
            name.removeprefix("distilbert."): weight.to(device, dtype)
            for name, weight in load_file(folder / "model.safetensors").items()
        }
        self._device = device
        self.labels = labels_in(self._config)

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def probabilities(self, texts: Sequence[Sequence[int]]) -> Sequence[torch.Tensor]:
        """For each text's token ids, a row of label probabilities per token."""
        packed = Packed(texts, self._device)
        embedded = self._weights["embeddings.word_embeddings.weight"][packed.ids]
        embedded += self._weights["embeddings.position_embeddings.weight"][packed.positions]
        embedded = self._norm(embedded, "embeddings.LayerNorm")
        scores = torch.empty(len(embedded), len(self.labels), device=self._device)
        for rows, real in packed.buckets:
            state = embedded[rows]
            for number in range(self._config["n_layers"]):
                state = self._layer(state, real, f"transformer.layer.{number}")
            scores[rows[real]] = self._linear(state, "classifier")[real].float()
        return list(scores.softmax(-1).cpu().split(packed.lengths))

    def _layer(self, state: torch.Tensor, real: torch.Tensor, name: str) -> torch.Tensor:
        queries, keys, values = (
            self._linear(state, f"{name}.attention.{part}_lin")
            .unflatten(-1, (self._config["n_heads"], -1))
            .transpose(1, 2)
            for part in "qkv"
        )
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, attn_mask=real[:, None, None]
        )
        state = state + self._linear(mixed.transpose(1, 2).flatten(2), f"{name}.attention.out_lin")
        state = self._norm(state, f"{name}.sa_layer_norm")
        inner = functional.gelu(self._linear(state, f"{name}.ffn.lin1"))
        return self._norm(
            state + self._linear(inner, f"{name}.ffn.lin2"), f"{name}.output_layer_norm"
        )

    def _linear(self, rows: torch.Tensor, name: str) -> torch.Tensor:
        return functional.linear(
            rows, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        )

    def _norm(self, state: torch.Tensor, name: str) -> torch.Tensor:
        weight = self._weights[f"{name}.weight"]
        return functional.layer_norm(
            state, weight.shape, weight, self._weights[f"{name}.bias"], 1e-12
        )
