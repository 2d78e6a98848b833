"""Sentence embeddings: batched, cached, and covering a long text whole."""

import asyncio
import hashlib
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cache
from typing import TYPE_CHECKING, Any

from relevo_graders.types import Cache, CheckError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vector = NDArray[np.float32]

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_BATCH = 128


@cache
def _load(name: str) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return SentenceTransformer(name, local_files_only=True)
    except (OSError, ValueError):
        logging.enable_progress_bar()
    try:
        return SentenceTransformer(name)
    except (OSError, ValueError):
        raise CheckError(
            f"The embedding model {name} could not be downloaded from huggingface.co. "
            "Check the name and the connection, or give the path of a folder that holds it."
        ) from None


def embed_batch(name: str, texts: Sequence[str]) -> list[bytes]:
    """Unit vectors, as float32 bytes. This is what runs on a worker.

    The model reads only so many tokens, so a longer text is cut into even windows and averaged.
    """
    import numpy as np

    model = _load(name)
    # Special tokens, and pieces that split anew at a window's edge, need room too.
    window = model.max_seq_length - 8
    tokens = model.tokenizer(list(texts), add_special_tokens=False, return_offsets_mapping=True)
    pieces: list[str] = []
    firsts = []
    for text, offsets in zip(texts, tokens["offset_mapping"], strict=True):
        count = max(1, -(-len(offsets) // window))
        cuts = [0, *(offsets[len(offsets) * n // count][0] for n in range(1, count)), len(text)]
        firsts.append(len(pieces))
        pieces += (text[cuts[n] : cuts[n + 1]] for n in range(count))
    vectors = model.encode(pieces, normalize_embeddings=True, show_progress_bar=False)
    sums = np.add.reduceat(vectors.astype(np.float32), firsts)
    return [row.tobytes() for row in sums / np.linalg.norm(sums, axis=1, keepdims=True)]


class Embedder:
    """The model is loaded only when a text is missing from the cache."""

    def __init__(
        self, executor: Executor, cache: Cache | None = None, model: str = DEFAULT_MODEL
    ) -> None:
        self.model = model
        self._executor = executor
        self._cache: Cache = {} if cache is None else cache
        self._waiting: dict[str, None] = {}
        self._batch: asyncio.Task[dict[str, Vector]] | None = None

    def embed(self, texts: Sequence[str]) -> "Vector":
        """One unit vector per text, as the rows of a matrix."""
        import numpy as np

        known = {text: self._cache.get(self._key(text)) or b"" for text in texts}
        # Texts of like length share a batch, which wastes less on padding.
        missing = sorted((text for text in known if not known[text]), key=lambda t: (len(t), t))
        batches = [missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH)]
        futures = [self._executor.submit(embed_batch, self.model, batch) for batch in batches]
        for batch, future in zip(batches, futures, strict=True):
            for text, vector in zip(batch, future.result(), strict=True):
                known[text] = self._cache[self._key(text)] = vector
        return np.array([np.frombuffer(known[text], np.float32) for text in texts])

    async def vector(self, text: str) -> "Vector":
        """The same for one text. Those asked for at the same time are embedded together."""
        self._waiting[text] = None
        if self._batch is None:
            self._batch = asyncio.create_task(self._embed_waiting())
        return (await asyncio.shield(self._batch))[text]

    async def _embed_waiting(self) -> "dict[str, Vector]":
        await asyncio.sleep(0.01)
        texts, self._waiting, self._batch = list(self._waiting), {}, None
        return dict(zip(texts, await asyncio.to_thread(self.embed, texts), strict=True))

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self.model}\0{text}".encode(errors="replace")).digest()
