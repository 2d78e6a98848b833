"""Models from the Hugging Face hub, with progress in a terminal and in a log."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from relevo.console import progress, say
from relevo_graders.embedder import DEFAULT_MODEL
from relevo_proxy.errors import UserError

_WEIGHTS = "model.safetensors"
_FILES = ("config.json", "tokenizer.json", _WEIGHTS)


class Download(Struct, frozen=True):
    repository: str
    revision: str | None
    size: str

    def folder(self) -> Path | None:
        """Where it is in the hub's cache, if it is all there. The hub is not asked."""
        from huggingface_hub import try_to_load_from_cache

        paths = [try_to_load_from_cache(self.repository, f, revision=self.revision) for f in _FILES]
        return Path(str(paths[0])).parent if all(isinstance(p, str) for p in paths) else None


EMBEDDER = Download(DEFAULT_MODEL, None, "0.5 GB")


def fetch(models: Iterable[Download], without: str) -> None:
    """Name the models that are missing, then download them. `without` says how to need none."""
    missing = [model for model in models if not model.folder()]
    if missing:
        say(f"Local models to download from huggingface.co, once. {without}")
        say("\n".join(f"  {model.repository} ({model.size})" for model in missing))
    for model in missing:
        try:
            _download(model.repository, model.revision)
        # The hub's client raises its HTTP library's errors as well as its own.
        except Exception as error:
            raise UserError(
                f"{model.repository} could not be downloaded from huggingface.co "
                f"({type(error).__name__}). Check the connection and the disk, or set HF_HOME to a "
                f"copy of another machine's cache. {without}"
            ) from None


def _download(repository: str, revision: str | None) -> None:
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Unseen(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

    with progress(f"Downloading {repository.rpartition('/')[2]}, in MB") as update:
        furthest = 0

        class Reporting(Unseen):
            def update(self, n: float | None = 1) -> None:
                # The hub may keep two bars for one file: bytes received, and bytes written.
                nonlocal furthest
                self.n += n or 0
                furthest = max(furthest, int(self.n))
                update(furthest // 10**6, max(int(self.total or 0), furthest) // 10**6)

        # The weights come last, so that a model which has them is whole.
        snapshot_download(
            repository,
            revision=revision,
            allow_patterns="*.json",
            ignore_patterns=["onnx/*", "openvino/*", "original/*"],
            tqdm_class=Unseen,
        )
        hf_hub_download(repository, _WEIGHTS, revision=revision, tqdm_class=Reporting)
