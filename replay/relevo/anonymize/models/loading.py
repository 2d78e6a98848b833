"""Fetches the two detection models, and runs a batch on them wherever this process is."""

import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from relevo.anonymize.models.opinions import Tag
from relevo.console import TERMINAL
from relevo.local_models.downloads import Download
from relevo_proxy.errors import UserError

if TYPE_CHECKING:
    from relevo.anonymize.models.tagger import Tagger


class Model(Download, frozen=True, kw_only=True):
    network: str


# The revisions are pinned: the measured leak rate is that of these weights.
MODELS = (
    Model(
        "openai/privacy-filter",
        "7ffa9a043d54d1be65afb281eddf0ffbe629385b",
        "2.8 GB",
        network="privacy-filter",
    ),
    Model(
        "dslim/distilbert-NER",
        "dfa2838a127384aabb82ed7719e16dab84c42a2a",
        "0.3 GB",
        network="distilbert",
    ),
)
_LOADING = threading.Lock()


def fetch_models() -> None:
    for model in MODELS:
        model.fetch(TERMINAL, "--rules-only needs none, and misses more.")


def folder_of(model: Model) -> Path:
    """The model's folder in the Hugging Face cache. The hub is asked only for what is missing."""
    fetch_models()
    folder = model.folder()
    assert folder
    return folder


@cache
def load() -> "list[Tagger]":
    from safetensors import SafetensorError

    try:
        from relevo.anonymize.models.tagger import Tagger
    except ImportError as error:
        raise UserError(
            f"The detection models need {error.name}. In Relevo's folder, run: pip install ."
        ) from None
    taggers = []
    for model in MODELS:
        folder = folder_of(model)
        try:
            taggers.append(Tagger(model.network, folder))
        except (SafetensorError, ValueError):
            raise UserError(
                f"The model in {folder} is damaged. Delete that folder to download it again."
            ) from None
    return taggers


def tag_batch(passages: list[str]) -> list[list[Tag]]:
    with _LOADING:
        taggers = load()
    import torch

    # Batches run side by side, each on one thread: the products are too small to share, and the
    # result does not depend on the number of cores.
    torch.set_num_threads(1)
    opinions = [tagger.tag(passages) for tagger in taggers]
    return [[tag for tags in each for tag in tags] for each in zip(*opinions, strict=True)]
