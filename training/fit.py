"""The training loop."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch.nn import functional

from training.batches import IGNORED, Batch
from training.network import Network


@dataclass(frozen=True)
class Recipe:
    steps: int = 9000
    layers: int = 5
    inner_width: int = 512
    learning_rate: float = 3e-4


def fit(network: Network, batches: Iterator[Batch], recipe: Recipe) -> None:
    """Narrow the network to the recipe's width, then train it."""
    network.eval()
    network.narrow(
        [(batch.rows, batch.present) for batch in islice(batches, 16)], recipe.inner_width
    )
    network.train()
    # The neighbours' weights start at zero, and have much further to go than the others.
    parameters = dict(network.named_parameters())
    neighbours = [parameters.pop(name) for name in list(parameters) if "neighbours" in name]
    groups = [
        {"params": list(parameters.values()), "lr": recipe.learning_rate},
        {"params": neighbours, "lr": 20 * recipe.learning_rate},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    warm_up = max(recipe.steps // 20, 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warm_up, 1 - step / recipe.steps)
    )
    losses = []
    for step, batch in enumerate(islice(batches, recipe.steps), 1):
        screened, chosen, final = network(batch.rows, batch.present)
        logits, labels = (
            torch.cat([screened, final]),
            torch.cat([batch.labels, batch.labels[chosen]]),
        )
        total = functional.cross_entropy(logits, labels, ignore_index=IGNORED, reduction="sum")
        loss = total / len(batch.labels)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if step % 100 == 0:
            mean_loss, minutes = sum(losses[-100:]) / 100, time.process_time() / 60
            print(f"Step {step}: loss {mean_loss:.4f}, {minutes:.1f} CPU-minutes", flush=True)
