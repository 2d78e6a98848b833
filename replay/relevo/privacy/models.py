"""Fetches the two detection models, and runs a batch on them wherever this process is."""

import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from relevo.cli.console import say
from relevo_proxy.anonymize.models.opinions import Tag
from relevo_proxy.errors import UserError

if TYPE_CHECKING:
    from relevo_proxy.anonymize.models.tagger import Tagger


class Model(Struct, frozen=True):
    network: str
    repository: str
    revision: str
    """Pinned: the measured leak rate is that of these weights."""
    size: str


MODELS = (
    Model(
        "privacy-filter",
        "openai/privacy-filter",
        "7ffa9a043d54d1be65afb281eddf0ffbe629385b",
        "2.8 GB",
    ),
    Model(
        "distilbert", "dslim/distilbert-NER", "dfa2838a127384aabb82ed7719e16dab84c42a2a", "0.3 GB"
    ),
)
_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_LOADING = threading.Lock()


def folder_of(model: Model) -> Path:
    """The model's folder in the Hugging Face cache. The hub is asked only for what is missing."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = [try_to_load_from_cache(model.repository, f, revision=model.revision) for f in _FILES]
    if all(isinstance(path, str) for path in paths):
        return Path(str(paths[0])).parent
    say(f"Downloading {model.repository} ({model.size}), once. It runs locally; no text is sent.")
    try:
        found = [hf_hub_download(model.repository, f, revision=model.revision) for f in _FILES]
    # The hub's client raises its HTTP library's errors as well as its own.
    except Exception as error:
        raise UserError(
            f"{model.repository} could not be downloaded from huggingface.co "
            f"({type(error).__name__}), so nothing was anonymized. Check the connection and the "
            "disk, or set HF_HOME to a copy of another machine's cache. --rules-only needs no "
            "model, and misses more."
        ) from None
    return Path(found[0]).parent


@cache
def load() -> "list[Tagger]":
    from safetensors import SafetensorError

    try:
        from relevo_proxy.anonymize.models.tagger import Tagger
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
