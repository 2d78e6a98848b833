"""Downloading a model from the Hugging Face hub, with progress."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from relevo.display import Display
from relevo_proxy.errors import UserError

_WEIGHTS = "model.safetensors"


class Download(Struct, frozen=True):
    repository: str
    revision: str
    size: str
    files: tuple[str, ...] = ("config.json", "tokenizer.json")
    """What it needs beside its weights. Another program may have fetched only some of it."""

    def folder(self) -> Path | None:
        """Find the model in the hub's local cache, if all of it is there. The hub is not asked."""
        from huggingface_hub import try_to_load_from_cache

        paths = [
            try_to_load_from_cache(self.repository, name, revision=self.revision)
            for name in (_WEIGHTS, *self.files)
        ]
        return Path(str(paths[0])).parent if all(isinstance(p, str) for p in paths) else None

    def fetch(self, display: Display, how_to_skip: str) -> None:
        """Download the model unless it is here. `how_to_skip` says how to do without it."""
        if self.folder():
            return
        display.say(
            f"Downloading {self.repository} ({self.size}) from huggingface.co, once. {how_to_skip}"
        )
        try:
            _download(self.repository, self.revision, display)
        # The hub's client raises its HTTP library's errors as well as its own.
        except Exception as error:
            raise UserError(
                f"{self.repository} could not be downloaded from huggingface.co "
                f"({type(error).__name__}). Check the connection and the disk, or set HF_HOME to a "
                f"copy of another machine's cache. {how_to_skip}"
            ) from None


def _download(repository: str, revision: str, display: Display) -> None:
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class HiddenBar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]

    with display.progress(f"Downloading {repository.rpartition('/')[2]}, in MB") as update:
        furthest = 0

        class Reporting(HiddenBar):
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
            tqdm_class=HiddenBar,
        )
        hf_hub_download(repository, _WEIGHTS, revision=revision, tqdm_class=Reporting)
