"""The forward pass of openai/privacy-filter, a mixture of experts, over memory-mapped weights.

Its 2.8 GB of experts are each read once per batch, by all the tokens routed to them. A test holds
the results to those of the transformers implementation.
"""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch.nn import functional

from relevo.anonymize.models.packing import Packed, labels_in, round_up

_SWIGLU_ALPHA, _SWIGLU_LIMIT = 1.702, 7.0


class PrivacyFilter:
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        self._config = json.loads((folder / "config.json").read_text())
        self._file = folder / "model.safetensors"
        self._weights = load_file(self._file, device=str(device))
        self._device, self._dtype = device, dtype
        self.labels = labels_in(self._config)

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def probabilities(self, texts: Sequence[Sequence[int]]) -> Sequence[torch.Tensor]:
        """For each text's token ids, a row of label probabilities per token."""
        packed = Packed(texts, self._device)
        turns = self._rotations(packed.positions)
        state = self._part("model.embed_tokens.").embed(packed.ids)
        for number in range(self._config["num_hidden_layers"]):
            self._part(f"model.layers.{number}.").add_layer(state, packed, turns)
        return list(self._part("").score(state).softmax(-1).cpu().split(packed.lengths))

    def _part(self, prefix: str) -> "_Part":
        # A mapping of its own ends with the part, so only one layer is resident at a time.
        weights = load_file(self._file) if self._device.type == "cpu" else self._weights
        inside = {name.removeprefix(prefix): weight for name, weight in weights.items()}
        return _Part(self._config, inside, self._dtype)

    def _rotations(self, positions: torch.Tensor) -> torch.Tensor:
        """YaRN's rotary embedding (arXiv 2309.00071), with attention's scale folded in."""
        rope, size = self._config["rope_parameters"], self._config["head_dim"]
        pairs = torch.arange(size // 2, device=self._device)
        span = rope["original_max_position_embeddings"] / (2 * math.pi)
        low, high = (
            size / 2 * math.log(span / rope[beta], rope["rope_theta"])
            for beta in ("beta_fast", "beta_slow")
        )
        stretched = ((pairs - low) / (high - low)).clamp(0, 1)
        speeds = rope["rope_theta"] ** (-2 * pairs / size) * (
            1 - stretched + stretched / rope["factor"]
        )
        angles = positions[:, None, None] * speeds
        scale = (0.1 * math.log(rope["factor"]) + 1) * size**-0.25
        return torch.polar(torch.full_like(angles, scale), angles)


class _Part:
    def __init__(
        self, config: dict[str, Any], weights: dict[str, torch.Tensor], dtype: torch.dtype
    ) -> None:
        self._config, self._weights, self._dtype = config, weights, dtype

    def embed(self, ids: torch.Tensor) -> torch.Tensor:
        return self._weights["weight"][ids].float()

    def add_layer(self, state: torch.Tensor, packed: Packed, turns: torch.Tensor) -> None:
        state += self._attend(self._norm(state, "input_layernorm"), "self_attn", packed, turns)
        self._add_experts(state, self._norm(state, "post_attention_layernorm"), "mlp")

    def score(self, state: torch.Tensor) -> torch.Tensor:
        return self._linear(self._norm(state, "model.norm"), "score", torch.float32)

    def _norm(self, state: torch.Tensor, name: str) -> torch.Tensor:
        weight = self._weights[f"{name}.weight"].float()
        return functional.rms_norm(state, weight.shape, weight, self._config["rms_norm_eps"])

    def _linear(self, rows: torch.Tensor, name: str, dtype: torch.dtype) -> torch.Tensor:
        weight, bias = (self._weights[f"{name}.{part}"].to(dtype) for part in ("weight", "bias"))
        return functional.linear(rows.to(dtype), weight, bias)

    def _attend(
        self, state: torch.Tensor, name: str, packed: Packed, turns: torch.Tensor
    ) -> torch.Tensor:
        size, groups = self._config["head_dim"], self._config["num_key_value_heads"]
        state = state.to(self._dtype)
        queries, keys, values = (
            self._linear(state, f"{name}.{p}_proj", self._dtype) for p in "qkv"
        )
        sinks = self._weights[f"{name}.sinks"].float().view(groups, -1, 1)
        mixed = torch.empty_like(queries)
        for rows, real in packed.buckets:
            count, width = rows.shape

            def heads(part: torch.Tensor, rows: torch.Tensor = rows) -> torch.Tensor:
                pairs = torch.view_as_complex(
                    part[rows].float().view(*rows.shape, -1, size // 2, 2)
                )
                return torch.view_as_real(pairs * turns[rows]).flatten(-2).transpose(1, 2)

            scores = heads(queries).reshape(count, groups, -1, size) @ heads(keys).mT
            scores = scores.view(count, groups, -1, width, width)
            columns = torch.arange(width, device=rows.device)
            near = (columns[:, None] - columns).abs() <= self._config["sliding_window"]
            scores += torch.where(near & real[:, None], 0.0, -1e30)[:, None, None]
            scores[..., -1] = sinks
            value = (values[rows] * real[..., None]).float().view(count, width, groups, size)
            result = scores.softmax(-1).view(count, groups, -1, width) @ value.transpose(1, 2)
            result = result.view(count, -1, width, size).transpose(1, 2)
            mixed[rows[real]] = result[real].flatten(1).to(self._dtype)
        return self._linear(mixed, f"{name}.o_proj", self._dtype)

    def _add_experts(self, state: torch.Tensor, normal: torch.Tensor, name: str) -> None:
        chosen = self._config["num_experts_per_tok"]
        best, experts = self._linear(normal, f"{name}.router", torch.float32).topk(chosen)
        order = experts.flatten().argsort(stable=True)
        counts = experts.flatten().bincount().tolist()
        tokens = (order // chosen).split(counts)
        shares = best.softmax(-1).flatten()[order, None].split(counts)
        up, up_bias, down, down_bias = (
            self._weights[f"{name}.experts.{part}"]
            for part in ("gate_up_proj", "gate_up_proj_bias", "down_proj", "down_proj_bias")
        )
        normal, dtype = normal.to(self._dtype), self._dtype
        for expert, count in enumerate(counts):
            if not count:
                continue
            # oneDNN compiles a kernel for each shape, so keep the shapes few.
            padding = round_up(count, 8 if count < 128 else 64) - count
            rows = normal.index_select(0, functional.pad(tokens[expert], (0, padding)))
            both = torch.addmm(up_bias[expert].to(dtype), rows, up[expert].to(dtype))
            gate, linear = both.clamp_(max=_SWIGLU_LIMIT).float().chunk(2, -1)
            gated = (gate * _SWIGLU_ALPHA).sigmoid_().mul_(gate)
            gated *= linear.clamp_(min=-_SWIGLU_LIMIT).add_(1)
            result = torch.addmm(
                down_bias[expert].to(dtype), gated.to(dtype), down[expert].to(dtype)
            )
            state.index_add_(0, tokens[expert], result[:count].float().mul_(shares[expert]))
